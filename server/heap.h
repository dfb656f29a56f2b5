#ifndef TENSORD_SERVER_HEAP_H_
#define TENSORD_SERVER_HEAP_H_

// Control over malloc, which holds gRPC's messages and keeps their memory for reuse.

#include <malloc.h>

namespace tensord {

// Call from main() before any thread starts. With an arena for each thread, the memory of a large
// message could be neither reused by another thread nor trimmed.
inline void UseOneHeap() {
#ifdef __GLIBC__
  mallopt(M_ARENA_MAX, 1);
#endif
}

// Returns the heap's free memory to the system.
inline void TrimHeap() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

}  // namespace tensord

#endif  // TENSORD_SERVER_HEAP_H_
