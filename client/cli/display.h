#ifndef TENSORD_CLIENT_CLI_DISPLAY_H_
#define TENSORD_CLIENT_CLI_DISPLAY_H_

// Text for people.

#include <string>
#include <string_view>
#include <vector>

#include "client/cli/files.h"
#include "client/cpp/resident.h"
#include "client/cpp/value.h"

namespace tensord::cli {

// Such as "float32 [2,3]" or "csr int64 [9,9], 4 entries".
std::string Summary(const ResidentInfo& tensor);

// A dense or sparse tensor under its summary, laid out as NumPy does, with the middle of a large
// one left out.
void Display(const Value& tensor, Sink& sink);

// Left-aligned columns.
void DisplayTable(const std::vector<std::vector<std::string>>& rows, Sink& sink);

// `word` as a POSIX shell reads it back.
std::string ShellQuoted(std::string_view word);

}  // namespace tensord::cli

#endif  // TENSORD_CLIENT_CLI_DISPLAY_H_
