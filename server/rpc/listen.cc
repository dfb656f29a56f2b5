#include "server/rpc/listen.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdint>
#include <cstring>
#include <system_error>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "kernels/core/error.h"

namespace tensord {
namespace {

constexpr uint8_t kLoopbackNet = 127;

union IpAddress {
  sockaddr any;
  sockaddr_in v4;
  sockaddr_in6 v6;

  bool is_v4() const { return any.sa_family == AF_INET; }
  socklen_t size() const { return is_v4() ? sizeof(v4) : sizeof(v6); }
  uint16_t port() const { return ntohs(is_v4() ? v4.sin_port : v6.sin6_port); }
  void set_port(uint16_t port) { (is_v4() ? v4.sin_port : v6.sin6_port) = htons(port); }

  bool is_loopback() const {
    if (is_v4()) return ntohl(v4.sin_addr.s_addr) >> 24U == kLoopbackNet;
    return IN6_IS_ADDR_LOOPBACK(&v6.sin6_addr) ||
           (IN6_IS_ADDR_V4MAPPED(&v6.sin6_addr) && v6.sin6_addr.s6_addr[12] == kLoopbackNet);
  }

  std::string ToString() const {
    std::array<char, NI_MAXHOST> host{};
    getnameinfo(&any, size(), host.data(), host.size(), nullptr, 0, NI_NUMERICHOST);
    return absl::StrCat(is_v4() ? "" : "[", host.data(), is_v4() ? ":" : "]:", port());
  }
};

absl::Status SystemError(int error) {
  if (error != EADDRINUSE) return absl::UnavailableError(std::generic_category().message(error));
  return absl::UnavailableError(
      "the address is already in use; stop the program that has it, or choose another with "
      "--listen");
}

absl::Status AppendResolved(const std::string& host, std::vector<IpAddress>& addresses) {
  const addrinfo hints = {.ai_family = AF_UNSPEC, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.c_str(), nullptr, &hints, &found); error != 0) {
    return absl::InvalidArgumentError(gai_strerror(error));
  }
  for (const addrinfo* next = found; next != nullptr; next = next->ai_next) {
    IpAddress address{};
    std::memcpy(&address, next->ai_addr, std::min<size_t>(next->ai_addrlen, sizeof(address)));
    const auto same = [&](const IpAddress& other) {
      return other.ToString() == address.ToString();
    };
    if (std::ranges::none_of(addresses, same)) addresses.push_back(address);
  }
  freeaddrinfo(found);
  return absl::OkStatus();
}

absl::StatusOr<std::vector<IpAddress>> Resolve(std::string_view host) {
  std::vector<IpAddress> addresses;
  if (absl::EqualsIgnoreCase(host, "localhost")) {
    // Clients try both, whatever the hosts file says.
    ABSL_RETURN_IF_ERROR(AppendResolved("127.0.0.1", addresses));
    AppendResolved("::1", addresses).IgnoreError();
  } else {
    host = absl::StripSuffix(absl::StripPrefix(host, "["), "]");
    ABSL_RETURN_IF_ERROR(AppendResolved(std::string(host), addresses));
  }
  return addresses;
}

// Returns errno, or 0 after setting the address's real port. A socket that is bound this way and
// does not listen lets gRPC bind the same port.
int Bind(int socket, IpAddress& address) {
  const int on = 1;
  socklen_t size = address.size();
  const bool bound = setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) == 0 &&
                     bind(socket, &address.any, size) == 0 &&
                     getsockname(socket, &address.any, &size) == 0;
  return bound ? 0 : errno;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Listeners>> Listeners::Reserve(
    std::span<const std::string> addresses) {
  std::unique_ptr<Listeners> listeners(new Listeners);
  for (const std::string& address : addresses) {
    std::string_view path = address;
    const bool is_unix =
        absl::ConsumePrefix(&path, "unix://") || absl::ConsumePrefix(&path, "unix:");
    ABSL_RETURN_IF_ERROR(
        WithContext(absl::StrCat("cannot listen on ", address),
                    is_unix ? listeners->ReserveUnix(path) : listeners->ReserveTcp(address)));
  }
  return listeners;
}

Listeners::~Listeners() {
  for (const int socket : sockets_) close(socket);
}

int Listeners::OpenSocket(int family) {
  const int opened = socket(family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  if (opened >= 0) sockets_.push_back(opened);
  return opened;
}

absl::Status Listeners::AddEndpoint(std::string endpoint) {
  for (const Listener& listener : all_) {
    if (std::ranges::count(listener.endpoints, endpoint) == 0) continue;
    return absl::InvalidArgumentError("it is named twice");
  }
  all_.back().endpoints.push_back(std::move(endpoint));
  return absl::OkStatus();
}

absl::Status Listeners::ReserveUnix(std::string_view path) {
  sockaddr_un address = {.sun_family = AF_UNIX};
  if (path.empty() || path.size() >= sizeof(address.sun_path)) {
    return absl::InvalidArgumentError(
        absl::StrCat("a socket's path has 1 to ", sizeof(address.sun_path) - 1, " bytes"));
  }
  path.copy(address.sun_path, path.size());
  const auto* generic = reinterpret_cast<const sockaddr*>(&address);
  if (struct stat file{}; lstat(address.sun_path, &file) == 0) {
    if (!S_ISSOCK(file.st_mode)) {
      return absl::InvalidArgumentError(
          "a file that is not a socket is there; choose another path");
    }
    // Only a socket that a dead server left behind refuses connections.
    if (connect(OpenSocket(AF_UNIX), generic, sizeof(address)) == 0 || errno != ECONNREFUSED) {
      return SystemError(EADDRINUSE);
    }
    unlink(address.sun_path);
  }
  if (bind(OpenSocket(AF_UNIX), generic, sizeof(address)) != 0) return SystemError(errno);
  unlink(address.sun_path);
  all_.push_back({absl::StrCat("unix:", path), Listener::Reach::kUnixSocket});
  // gRPC reads the path as part of a URI.
  return AddEndpoint(absl::StrReplaceAll(all_.back().address, {{"%", "%25"}}));
}

absl::Status Listeners::ReserveTcp(std::string_view address) {
  const size_t colon = address.rfind(':');
  uint32_t port = 0;
  if (colon == std::string_view::npos || colon == 0 ||
      !absl::SimpleAtoi(address.substr(colon + 1), &port) || port > UINT16_MAX) {
    return absl::InvalidArgumentError("write HOST:PORT, such as localhost:50051, or unix:PATH");
  }
  ABSL_ASSIGN_OR_RETURN(std::vector<IpAddress> resolved, Resolve(address.substr(0, colon)));
  const auto is_loopback = [](const IpAddress& ip) { return ip.is_loopback(); };
  Listener& listener = all_.emplace_back();
  listener.reach = std::ranges::all_of(resolved, is_loopback) ? Listener::Reach::kLoopback
                                                              : Listener::Reach::kNetwork;
  int error = EADDRNOTAVAIL;
  for (IpAddress& ip : resolved) {
    ip.set_port(port);
    const int socket = OpenSocket(ip.any.sa_family);
    error = socket < 0 ? errno : Bind(socket, ip);
    // The machine may lack one of a name's addresses, as it does ::1 without IPv6.
    if (error == EADDRNOTAVAIL || error == EAFNOSUPPORT) continue;
    if (error != 0) return SystemError(error);
    port = ip.port();
    ABSL_RETURN_IF_ERROR(AddEndpoint(ip.ToString()));
  }
  if (listener.endpoints.empty()) return SystemError(error);
  listener.address = listener.endpoints.front();
  return absl::OkStatus();
}

}  // namespace tensord
