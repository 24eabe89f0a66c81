// Which address a rank gives Gloo. Gloo's own choice, the host name's, is often on loopback.
#pragma once

#include <string>
#include <vector>

namespace rankwise::detail {

struct Endpoint {
  /// One of these two is empty.
  std::string address;
  std::string interface;
  /// Whether Gloo connects a pair of ranks only when it is first used. All ranks must do alike.
  bool lazy = false;
  /// Why the other ranks may not reach this one, if there is a reason. It is no proof: of two
  /// ranks, only one has to reach the other.
  std::string doubt;
  /// Whether some rank has no address at all.
  bool hopeless = false;
};

// Each rank describes its host, rank 0 surveys the descriptions, and each then chooses. Both texts
// are one line. The first and the last step may block to look up a name.

std::string describe_host(const std::string& store_host, bool has_lazy_gloo);
std::string survey_hosts(const std::vector<std::string>& descriptions);
Endpoint choose_endpoint(const std::string& description, const std::string& survey);

}  // namespace rankwise::detail
