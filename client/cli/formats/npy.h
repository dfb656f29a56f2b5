#ifndef TENSORD_CLIENT_CLI_FORMATS_NPY_H_
#define TENSORD_CLIENT_CLI_FORMATS_NPY_H_

// NumPy's .npy format, versions 1 to 3.

#include <string_view>

#include "absl/status/statusor.h"
#include "client/cli/files.h"
#include "kernels/core/dense.h"

namespace tensord::cli {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

// Shares the file's bytes, unless they are big-endian or in Fortran order.
absl::StatusOr<Dense> ReadNpy(const FileBytes& file);

// Any dtype but bfloat16.
void WriteNpy(const Dense& dense, Sink& sink);

}  // namespace tensord::cli

#endif  // TENSORD_CLIENT_CLI_FORMATS_NPY_H_
