#ifndef TENSORD_SERVER_SYSTEMD_H_
#define TENSORD_SERVER_SYSTEMD_H_

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cstddef>
#include <cstdlib>
#include <string_view>

namespace tensord {

// Lets `systemctl start` return, if systemd started this process; see sd_notify(3).
inline void TellSystemdReady() {
  const char* variable = std::getenv("NOTIFY_SOCKET");
  const std::string_view path = variable == nullptr ? "" : variable;
  sockaddr_un address = {.sun_family = AF_UNIX};
  if (path.empty() || path.size() >= sizeof(address.sun_path)) return;
  path.copy(address.sun_path, path.size());
  if (path.starts_with('@')) address.sun_path[0] = '\0';
  constexpr std::string_view kReady = "READY=1";
  const int sender = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  if (sender < 0) return;
  sendto(sender, kReady.data(), kReady.size(), 0, reinterpret_cast<const sockaddr*>(&address),
         offsetof(sockaddr_un, sun_path) + path.size());
  close(sender);
}

}  // namespace tensord

#endif  // TENSORD_SERVER_SYSTEMD_H_
