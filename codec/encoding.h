#ifndef TENSORD_CODEC_ENCODING_H_
#define TENSORD_CODEC_ENCODING_H_

#include <string_view>

#include "absl/status/status.h"
#include "kernels/core/error.h"

namespace tensord {

// For the bytes of a text file. A parser would only say that the first character is wrong.
inline absl::Status RefuseUtf16(std::string_view bytes) {
  if (!bytes.starts_with("\xff\xfe") && !bytes.starts_with("\xfe\xff")) return absl::OkStatus();
  return Error(Reason::kInvalidArgument,
               "it is UTF-16, as PowerShell's > writes; save it as UTF-8");
}

}  // namespace tensord

#endif  // TENSORD_CODEC_ENCODING_H_
