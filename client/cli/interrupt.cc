#include "client/cli/interrupt.h"

#include <pthread.h>
#include <unistd.h>

#include <chrono>
#include <condition_variable>
#include <csignal>
#include <cstdio>
#include <mutex>
#include <thread>
#include <vector>

namespace tensord::cli {
namespace {

constexpr std::chrono::seconds kGrace(5);

struct State {
  std::mutex mutex;
  std::condition_variable changed;
  std::stop_source stop;
  bool in_scope = false;
  std::vector<std::string> unfinished_files;
};

State& TheState() {
  static auto* const kState = new State;
  return *kState;
}

void AwaitInterrupt(sigset_t signals) {
  int number = 0;
  sigwait(&signals, &number);
  // A second signal kills at once.
  std::signal(number, SIG_DFL);
  pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
  State& state = TheState();
  state.stop.request_stop();
  std::unique_lock lock(state.mutex);
  state.changed.wait_for(lock, kGrace, [&] { return !state.in_scope; });
  for (const std::string& path : state.unfinished_files) unlink(path.c_str());
  std::fputs("tensorctl: interrupted\n", stderr);
  std::raise(number);
}

}  // namespace

void HandleInterrupts() {
  // A closed pipe becomes an error, after which tensors and files are cleaned up as usual.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::thread(AwaitInterrupt, signals).detach();
}

CancellableScope::CancellableScope() {
  const std::scoped_lock lock(TheState().mutex);
  TheState().in_scope = true;
}

CancellableScope::~CancellableScope() {
  State& state = TheState();
  std::unique_lock lock(state.mutex);
  state.in_scope = false;
  state.changed.notify_all();
  state.changed.wait(lock, [&] { return !state.stop.stop_requested(); });
}

std::stop_token CancellableScope::token() { return TheState().stop.get_token(); }

void RemoveOnInterrupt(const std::string& path) {
  const std::scoped_lock lock(TheState().mutex);
  TheState().unfinished_files.push_back(path);
}

}  // namespace tensord::cli
