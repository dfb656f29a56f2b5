#ifndef TENSORD_CMAKE_PREBUILT_ABSEIL_H_
#define TENSORD_CMAKE_PREBUILT_ABSEIL_H_

// The prebuilt libraries have no sanitizer hooks, so Abseil's headers must not expect any.

#include "absl/base/config.h"

#undef ABSL_HAVE_ADDRESS_SANITIZER
#undef ABSL_HAVE_THREAD_SANITIZER

#endif  // TENSORD_CMAKE_PREBUILT_ABSEIL_H_
