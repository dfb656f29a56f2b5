#ifndef TENSORD_CLIENT_CLI_INTERRUPT_H_
#define TENSORD_CLIENT_CLI_INTERRUPT_H_

// SIGINT and SIGTERM: cancel what the server is doing for us, remove unfinished files, and die of
// the signal, so that a shell loop stops too.

#include <stop_token>
#include <string>

namespace tensord::cli {

// Call before any other thread starts.
void HandleInterrupts();

// While one lives, an interrupt stops token() and gives the scope a few seconds to end.
class CancellableScope {
 public:
  CancellableScope();
  CancellableScope(const CancellableScope&) = delete;
  CancellableScope& operator=(const CancellableScope&) = delete;
  // After an interrupt, it does not return.
  ~CancellableScope();

  static std::stop_token token();
};

void RemoveOnInterrupt(const std::string& path);

}  // namespace tensord::cli

#endif  // TENSORD_CLIENT_CLI_INTERRUPT_H_
