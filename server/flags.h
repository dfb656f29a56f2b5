#ifndef TENSORD_SERVER_FLAGS_H_
#define TENSORD_SERVER_FLAGS_H_

#include <optional>
#include <string>

#include "server/access/connection_file.h"
#include "server/options.h"

namespace tensord {

struct Flags {
  ServerOptions server;
  std::string plugin;
  DeviceOptions gpus;
  // Set for `tensord credentials`, which writes to `output`, or else to standard output.
  std::optional<CredentialsOptions> credentials;
  std::string output;
};

// Reads the command line and the environment over the defaults in `flags`. Gives an exit status if
// it has printed help or an error, and the program should end.
std::optional<int> ParseFlags(int argc, char** argv, Flags& flags);

}  // namespace tensord

#endif  // TENSORD_SERVER_FLAGS_H_
