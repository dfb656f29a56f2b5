#ifndef TENSORD_SERVER_RPC_CALL_H_
#define TENSORD_SERVER_RPC_CALL_H_

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "kernels/core/cancellation.h"
#include "kernels/core/error.h"
#include "server/rpc/hold.h"
#include "server/rpc/task.h"
#include "server/runtime.h"
#include "server/store/claim.h"

namespace google::protobuf {
class Message;
}  // namespace google::protobuf

namespace tensord {

class Call;

// Number lists take two more copies than raw data. From this size on, a call returns each copy's
// memory to the system before it makes the next, to stay within twice its tensors.
inline constexpr int64_t kLargeListBytes = int64_t{4} << 20;

struct Method {
  enum class Traffic : uint8_t {
    // It holds no tensors, and must work when memory or the queues are full.
    kControl,
    // One request. What parsing it adds counts against the memory limit.
    kTensors,
    // Many messages, for a tensor whose memory is already counted. It needs no place in a queue.
    kTensorStream,
  };

  Traffic traffic;
  std::function<Task<>(Call&)> serve;
  // Without one, its messages must be tiny, so that strangers cost the server little.
  bool needs_token = true;
  // It reports on a server that is stopping, or fetches what the last calls have made.
  bool serves_while_stopping = false;
};

// By path, such as "/tensord.v1.OpService/Flip".
using Methods = absl::flat_hash_map<std::string, Method>;

// Puts "name: " before the message of an error, unless it is there already.
absl::Status StartingWith(std::string_view name, const absl::Status& status);

// Whether a call may ask a device for more memory while it still holds what it asks for now.
enum class Growth : uint8_t { kMore, kLast };

// One RPC, as its handler sees it. The transport supplies the virtual methods, which keeps gRPC's
// headers out of the handlers.
class Call {
 public:
  using Message = google::protobuf::Message;

  explicit Call(Runtime& runtime);
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  virtual ~Call() = default;

  Runtime& runtime() const { return runtime_; }
  const Cancellation& cancellation() const { return cancellation_; }
  const Grant& grant() const { return grant_; }
  // The only one that the call may use.
  Store& store() const { return *grant_.store; }
  // Fails for a read-only token. `remedy` may be empty.
  absl::Status CheckMayWrite(std::string_view remedy = "") const;

  // Reads the next message, and gives false at the end of the stream. After a large message the
  // call is on a runner that has time to copy it.
  Task<absl::StatusOr<bool>> Read(Message& message);
  // What Read does with its bytes, for a message that came inside another.
  // Its memory counts in `hold`, or else with that of the other.
  Task<> Parse(absl::Cord bytes, Message& message, Hold& hold);
  Task<> Parse(absl::Cord bytes, Message& message) {
    return Parse(std::move(bytes), message, inner_);
  }
  // Reads a message that must be there.
  Task<> ReadRequest(Message& request);
  // Call once a large message has been freed, so that other calls may read theirs.
  void DropMessage();

  // For a stream of requests: the same as Read, but the call lets go of all that it holds, and does
  // not count as work until the message is here.
  Task<absl::StatusOr<bool>> ReadWhenReady(Message& message);

  // Sends one message of a stream, at the pace of the client.
  virtual Task<> Write(const Message& message) = 0;
  // Sets the one response, which goes out with the status if that is OK.
  virtual void Respond(const Message& response) = 0;
  // Needs a completed Write just before it. Fails if the call is cancelled first.
  virtual Task<> WaitUntilStopping() = 0;

  // Continues on a thread that has time for work of this cost. Fails if the server is busy or the
  // call is cancelled.
  Task<> MakeTimeFor(int64_t cost) { return MakeTimeOn(runtime_.devices.cpu(), cost); }
  // The same for work on `device`. A GPU's cost is its own estimate of the time.
  Task<> MakeTimeOn(Device& device, int64_t cost);
  // The same, but always by way of the queue, so that a long loop lets other calls run.
  Task<> Yield(Device& device, int64_t cost);
  // MakeTimeOn, for each of a long series of parts. It yields after each slice of the call's time.
  Task<> GoOn(Device& device, int64_t cost);

  // Waits until another call runs `wake`, unless `start` returns false. That may happen at once on
  // another thread, so `start` must touch nothing of this call's after it has passed `wake` on.
  Task<> WaitForOthers(absl::FunctionRef<bool(absl::AnyInvocable<void()> wake)> start);
  // Says that others spent this much of that wait on this call's work.
  void NoteWorkByOthers(std::chrono::nanoseconds time) { waited_ -= time; }

  // Continues once the claim is granted or refused.
  Task<> Acquire(Claim& claim);

  // Waits for `bytes` on `device`, and then runs `allocate`, which takes at most that much. It may
  // run again after kMemoryFull. A call that had to wait continues on the kind of thread that it
  // last made time on.
  Task<absl::StatusOr<Hold>> Reserve(const Device& device, int64_t bytes, Growth growth,
                                     absl::FunctionRef<absl::Status()> allocate);
  // The same for host memory that does not come from the pool. It counts while the Hold lives.
  Task<absl::StatusOr<Hold>> Charge(int64_t bytes, Growth growth);
  // For memory that another call has reserved, and handed over.
  Hold Adopt(const Device& device, int64_t bytes);
  // Fails where Reserve would fail at once, which spares a wait for a worker.
  absl::Status CheckRoom(const Device& device, int64_t bytes) const;
  // For the memory of the response.
  void KeepUntilSent(Hold hold) { until_sent_.push_back(std::move(hold)); }
  // For a tensor that the call holds past its claim: it counts against the quota even if released.
  void KeepCounted(const Store::Record& record) { counted_.push_back(record.counted); }

  Priority priority() const { return priority_; }
  void set_priority(Priority priority) { priority_ = priority; }
  // The time spent waiting for workers, memory and resident tensors.
  std::chrono::nanoseconds waited() const { return waited_; }

  // Frees these tensors if the call ends up cancelled, since the client then lacks their handles.
  void DiscardIfCancelled(Store::Receipt receipt) { stored_ = std::move(receipt); }

 protected:
  struct Received {
    // False at the end of the stream.
    bool present = false;
    bool compressed = false;
    absl::Cord bytes;
  };

  // Runs the handler, and starts its error with `name`.
  Task<> Serve(std::string_view name, const Method& method, const Grant& grant,
               const Caller& caller);
  // These surround each wait for the client other than a read.
  void BeginSending(int64_t bytes);
  void EndSending();
  // Stops the call's work and ends its waits. Thread-safe.
  void Cancel();
  // For when the handler has ended and the outcome is known.
  void Conclude();

  absl::Status CheckCancelled() const {
    return cancellation_.cancelled() ? CallCancelled() : absl::OkStatus();
  }
  // Only within Interrupt.
  const absl::Status& interruption() const { return ticket_.interruption; }

 private:
  virtual Task<> Receive(Received& received) = 0;
  // Makes the wait for the client that is under way end soon, and the RPC with it. It runs on any
  // thread, between the start and the end of that wait as Intake knows them.
  virtual void Interrupt(bool reading) = 0;

  Task<> Decompress(absl::Cord& bytes);
  Task<> ParseLarge(absl::Cord bytes, Message& message, Hold& hold);
  Task<> MakeRoomForMessage(int64_t bytes, Hold& hold);

  bool NeedsNoAccount(int64_t bytes) const;
  Scheduler::Job JobFor(std::coroutine_handle<> resume) const;
  void ResumeTurn(std::coroutine_handle<> resume, bool failed);
  void ForgetTurn();
  Hold NewHold(const Device& device);
  void LetGo();

  Runtime& runtime_;
  Cancellation cancellation_;
  Method::Traffic traffic_ = Method::Traffic::kControl;
  bool open_to_strangers_ = false;
  std::optional<Workload::Member> member_;
  Grant grant_;
  Quota::Share share_;
  Caller caller_;
  Priority priority_ = Priority::kNormal;
  std::chrono::nanoseconds waited_{};
  // What the call has made time for on its present thread.
  Device* turn_device_ = nullptr;
  int64_t turn_cost_ = 0;
  // How long GoOn stays on that thread.
  struct Slice {
    std::chrono::steady_clock::time_point end;
    int parts_left;
  };
  std::optional<Slice> slice_;

  Intake::Ticket ticket_;
  bool has_message_ = false;
  bool next_read_gated_ = true;
  Admission::Account account_;
  Hold inflated_;
  Hold parsed_;
  Hold inner_;
  absl::InlinedVector<Hold, 2> until_sent_;
  std::vector<std::shared_ptr<const void>> counted_;
  Store::Receipt stored_;
};

}  // namespace tensord

#endif  // TENSORD_SERVER_RPC_CALL_H_
