#include "rankwise/backends/network.hpp"

#include <array>
#include <memory>

#include <ifaddrs.h>
#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

namespace rankwise::detail {
namespace {

std::string numeric_address(const sockaddr& address) {
  if (address.sa_family != AF_INET && address.sa_family != AF_INET6) return "";
  const socklen_t size = address.sa_family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6);
  std::array<char, NI_MAXHOST> text{};
  const int failed =
      getnameinfo(&address, size, text.data(), NI_MAXHOST, nullptr, 0, NI_NUMERICHOST);
  return failed == 0 ? text.data() : "";
}

// Connecting a datagram socket only picks its route.
std::string source_address(const addrinfo& target) {
  const int descriptor = socket(target.ai_family, SOCK_DGRAM, 0);
  if (descriptor < 0) return "";
  sockaddr_storage storage{};
  auto* const source = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof storage;
  const bool routed = connect(descriptor, target.ai_addr, target.ai_addrlen) == 0 &&
                      getsockname(descriptor, source, &size) == 0;
  close(descriptor);
  return routed ? numeric_address(*source) : "";
}

}  // namespace

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

std::string address_toward(const std::string& host) {
  addrinfo wanted{};
  wanted.ai_socktype = SOCK_DGRAM;
  addrinfo* found = nullptr;
  if (getaddrinfo(host.c_str(), "9", &wanted, &found) != 0) return "";  // Any port will do.
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, freeaddrinfo);
  // Gloo cannot mix the two families, so all hosts must prefer the same.
  for (const int family : {AF_INET, AF_INET6}) {
    for (const addrinfo* target = found; target != nullptr; target = target->ai_next) {
      if (target->ai_family != family) continue;
      if (std::string address = source_address(*target); !address.empty()) return address;
    }
  }
  return "";
}

std::string address_of_interface(const std::string& name) {
  ifaddrs* found = nullptr;
  if (getifaddrs(&found) != 0) return "";
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(found, freeifaddrs);
  for (const ifaddrs* entry = found; entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_addr == nullptr || name != entry->ifa_name) continue;
    if (std::string address = numeric_address(*entry->ifa_addr); !address.empty()) return address;
  }
  return "";
}

bool is_loopback(const std::string& address) {
  return address.starts_with("127.") || address == "::1";
}

}  // namespace rankwise::detail
