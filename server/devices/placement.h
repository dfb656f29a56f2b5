#ifndef TENSORD_SERVER_DEVICES_PLACEMENT_H_
#define TENSORD_SERVER_DEVICES_PLACEMENT_H_

// What "auto" means. Times are rough nanoseconds.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

namespace tensord {

// The time of some copies between the host and a GPU.
int64_t EstimateCopies(int64_t count, int64_t bytes);

// How a call would fare on one device.
struct Prospect {
  int64_t wait = 0;
  // Of the operands that are elsewhere, and of results that must go elsewhere.
  int64_t copies = 0;
  int64_t run = 0;
  bool has_room = true;
};

// The one that ends the call first, among those with room if there are any. The first wins a tie,
// and is the choice when none has room.
size_t ChooseForCall(std::span<const Prospect> prospects);

struct GpuRoom {
  int64_t used;
  int64_t limit;
};

// The GPU for a new resident tensor, if it is better off on one.
std::optional<size_t> ChooseForTensor(int64_t bytes, std::span<const GpuRoom> gpus);

}  // namespace tensord

#endif  // TENSORD_SERVER_DEVICES_PLACEMENT_H_
