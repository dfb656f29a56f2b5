// Preloaded into every peer to keep it on loopback. TensorFlow's server runs whatever it is sent
// and always binds the wildcard address, with no setting to say otherwise.

#include <dlfcn.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <cerrno>
#include <cstdio>
#include <cstring>

namespace {

using SocketCall = int(int, const sockaddr*, socklen_t);

bool IsLoopback(in_addr_t address) { return ntohl(address) >> 24 == IN_LOOPBACKNET; }

int Refuse(const char* name) {
  std::fprintf(stderr, "refused to %s outside loopback\n", name);
  errno = EACCES;
  return -1;
}

// Calls libc's function `name`, with loopback in place of a wildcard address.
int CallOnLoopback(const char* name, int fd, const sockaddr* address, socklen_t size) {
  auto* call = reinterpret_cast<SocketCall*>(dlsym(RTLD_NEXT, name));
  if (size >= sizeof(sockaddr_in) && address->sa_family == AF_INET) {
    sockaddr_in copy;
    std::memcpy(&copy, address, sizeof(copy));
    if (copy.sin_addr.s_addr == htonl(INADDR_ANY)) copy.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    if (!IsLoopback(copy.sin_addr.s_addr)) return Refuse(name);
    return call(fd, reinterpret_cast<sockaddr*>(&copy), sizeof(copy));
  }
  if (size >= sizeof(sockaddr_in6) && address->sa_family == AF_INET6) {
    sockaddr_in6 copy;
    std::memcpy(&copy, address, sizeof(copy));
    in6_addr& host = copy.sin6_addr;
    // A dual-stack wildcard becomes ::ffff:127.0.0.1, since the clients dial 127.0.0.1.
    if (IN6_IS_ADDR_UNSPECIFIED(&host)) host.s6_addr32[2] = htonl(0xffff);
    const bool mapped = IN6_IS_ADDR_V4MAPPED(&host);
    if (mapped && host.s6_addr32[3] == 0) host.s6_addr32[3] = htonl(INADDR_LOOPBACK);
    if (mapped ? !IsLoopback(host.s6_addr32[3]) : !IN6_IS_ADDR_LOOPBACK(&host)) return Refuse(name);
    return call(fd, reinterpret_cast<sockaddr*>(&copy), sizeof(copy));
  }
  return call(fd, address, size);
}

}  // namespace

extern "C" int bind(int fd, const sockaddr* address, socklen_t size) noexcept {
  return CallOnLoopback("bind", fd, address, size);
}

extern "C" int connect(int fd, const sockaddr* address, socklen_t size) {
  return CallOnLoopback("connect", fd, address, size);
}
