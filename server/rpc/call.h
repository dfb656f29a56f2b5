#ifndef TENSORD_SERVER_RPC_CALL_H_
#define TENSORD_SERVER_RPC_CALL_H_

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "kernels/core/cancellation.h"
#include "kernels/core/error.h"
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
    // One request, which counts against the memory limit until it is parsed.
    kTensors,
    // Many messages, for a tensor whose memory is already counted. Never refused midway.
    kTensorStream,
  };

  Traffic traffic;
  std::function<Task<>(Call&)> serve;
};

// By path, such as "/tensord.v1.OpService/Flip".
using Methods = absl::flat_hash_map<std::string, Method>;

// One RPC, as its handler sees it. The transport supplies the virtual methods, which keeps gRPC's
// headers out of the handlers.
class Call {
 public:
  using Message = google::protobuf::Message;

  explicit Call(Runtime& runtime) : runtime_(runtime) {}
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  virtual ~Call() = default;

  Runtime& runtime() const { return runtime_; }
  const Cancellation& cancellation() const { return cancellation_; }

  // Reads the next message, and gives false at the end of the stream. After a large message the
  // call is on a runner that has time to copy it.
  Task<absl::StatusOr<bool>> Read(Message& message);
  // What Read does with its bytes, for a message that came inside another.
  Task<> Parse(absl::Cord bytes, Message& message);
  // Reads a message that must be there.
  Task<> ReadRequest(Message& request);

  // Sends one message of a stream, at the pace of the client.
  virtual Task<> Write(const Message& message) = 0;
  // Sets the one response, which goes out with the status if that is OK.
  virtual void Respond(const Message& response) = 0;
  // Needs a completed Write just before it.
  virtual Task<> WaitUntilCancelled() = 0;

  // Continues on a thread that has time for work of this cost. Fails if the server is busy or the
  // call is cancelled.
  Task<> MakeTimeFor(int64_t cost) { return MakeTimeOn(runtime_.devices.cpu(), cost); }
  // The same for work on `device`. A GPU's cost is its own estimate of the time.
  Task<> MakeTimeOn(Device& device, int64_t cost);
  // The same, but always by way of the queue, so that a long loop lets other calls run.
  Task<> Yield(Device& device, int64_t cost);
  // Continues once the claim is granted or refused.
  Task<> Acquire(Claim& claim);

  void set_priority(Priority priority) { priority_ = priority; }
  // The time spent in MakeTimeFor and Acquire.
  std::chrono::nanoseconds waited() const { return waited_; }

  // The memory that the call holds or is about to ask for; it explains a refusal.
  void set_memory_needed(int64_t bytes, const Device* device = nullptr) {
    memory_needed_ = bytes;
    needs_gpu_memory_ = device != nullptr && !device->is_cpu();
  }
  // Frees these tensors if the call ends up cancelled, since the client then lacks their handles.
  void DiscardIfCancelled(Store::Receipt receipt) { stored_ = std::move(receipt); }

 protected:
  // Runs the handler, and starts its error with `name`.
  Task<> Serve(std::string_view name, const Method& method);
  // Stops the call's work and ends its waits. Thread-safe.
  void Cancel();
  // For when the handler has ended and the outcome is known.
  void Conclude();

 private:
  // Gives false at the end of the stream.
  virtual Task<absl::StatusOr<bool>> ReadBytes(absl::Cord& bytes) = 0;

  Task<> ParseLarge(absl::Cord bytes, Message& message);

  Runtime& runtime_;
  Cancellation cancellation_;
  Method::Traffic traffic_ = Method::Traffic::kControl;
  std::optional<Workload::Member> member_;
  Priority priority_ = Priority::kNormal;
  std::chrono::nanoseconds waited_{};
  int64_t memory_needed_ = 0;
  bool needs_gpu_memory_ = false;
  Store::Receipt stored_;
};

}  // namespace tensord

#endif  // TENSORD_SERVER_RPC_CALL_H_
