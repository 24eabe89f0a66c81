// Which address a rank gives Gloo. Gloo's own choice, the host name's, is often on loopback.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace rankwise::detail {

struct Endpoint {
  /// Empty where GLOO_SOCKET_IFNAME decides.
  std::string address;
  /// How many of them Gloo uses.
  std::size_t interfaces = 1;
  /// Why the other ranks may not reach this one, if there is a reason. It is no proof: of two
  /// ranks, only one has to reach the other.
  std::string doubt;
  /// Whether some rank has no address at all.
  bool hopeless = false;
};

// Each rank describes its host, rank 0 surveys the descriptions, and each then chooses. Both texts
// are one line. The first and the last step may block to look up a name.

std::string describe_host(const std::string& store_host);
std::string survey_hosts(const std::vector<std::string>& descriptions);
Endpoint choose_endpoint(const std::string& description, const std::string& survey);

}  // namespace rankwise::detail
