#include "rankwise/backends/endpoint.hpp"

#include <cstdlib>
#include <set>

#include "rankwise/backends/fields.hpp"
#include "rankwise/backends/network.hpp"
#include "rankwise/base/text.hpp"

namespace rankwise::detail {
namespace {

std::string variable(const char* name) {
  const char* const value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): only read here
  return value != nullptr ? value : "";
}

// Of several, Gloo would use only the first for messages with one tag.
std::string named_interface() {
  const std::string names = variable("GLOO_SOCKET_IFNAME");
  if (names.size() <= 1) return "";  // c10d ignores a value of one letter too.
  for (const std::string& name : fields_of(names, ','))
    if (!name.empty()) return name;
  return "";
}

bool lacks_address(const std::string& interface) {
  return !interface.empty() && address_of_interface(interface).empty();
}

// Gloo's other transports, such as TLS and libuv, cannot connect lazily.
bool uses_plain_tcp() {
  const std::string transport = variable("GLOO_DEVICE_TRANSPORT");
#ifdef __linux__
  if (transport.empty()) return true;
#endif
  return transport == "TCP";
}

bool leads_outward(const std::string& address) { return !address.empty() && !is_loopback(address); }

struct Host {
  static Host read(const std::string& text) {
    const std::vector<std::string> fields = fields_of(text, '\t', 4);
    return {fields[0], fields[1], fields[2] == "1", fields[3] == "1"};
  }
  std::string text() const {
    return concat(name, "\t", route, "\t", lacks_address ? "1" : "0", "\t", lazy ? "1" : "0");
  }

  std::string name;
  std::string route;  // The address from which it reaches the store.
  bool lacks_address = false;
  bool lazy = false;
};

struct Survey {
  static Survey read(const std::string& text) {
    const std::vector<std::string> fields = fields_of(text, '\t', 4);
    return {fields[0], fields[1] == "1", fields[2] == "1", fields[3] == "1"};
  }
  std::string text() const {
    return concat(outward_route, "\t", several_hosts ? "1" : "0", "\t", hopeless ? "1" : "0", "\t",
                  lazy ? "1" : "0");
  }

  std::string outward_route;  // Some rank's.
  bool several_hosts = false;
  bool hopeless = false;
  bool lazy = true;
};

// The store's own host often reaches it over loopback. It then takes its route to another rank, or
// its name's address if all do so, as through a tunnel.
std::string route_to_others(const Host& host, const Survey& survey) {
  if (leads_outward(host.route)) return host.route;
  std::string route;
  if (!survey.outward_route.empty()) {
    route = address_toward(survey.outward_route);
  } else if (survey.several_hosts && named_interface().empty()) {
    route = address_toward(host.name);
  }
  return route.empty() ? "127.0.0.1" : route;
}

std::string doubt_of(const std::string& interface, const std::string& route, const Survey& survey) {
  if (lacks_address(interface)) return concat("has no address on the interface ", quote(interface));
  if (!survey.several_hosts) return "";
  if (interface.empty()) return is_loopback(route) ? "found no address but loopback" : "";
  const std::string address = address_of_interface(interface);
  const std::string listens = concat("listens at ", address, " on ", quote(interface));
  if (is_loopback(address)) return concat(listens, ", which other hosts cannot reach");
  if (is_loopback(route) || route == address) return "";
  return concat(listens, ", but its route to the store's network is from ", route);
}

}  // namespace

std::string describe_host(const std::string& store_host, bool has_lazy_gloo) {
  Host host{host_name(), "", lacks_address(named_interface()), has_lazy_gloo && uses_plain_tcp()};
  if (!store_host.empty()) host.route = address_toward(store_host);
  // Without a server to reach, do as Gloo does.
  if (host.route.empty() && named_interface().empty()) host.route = address_toward(host.name);
  return host.text();
}

std::string survey_hosts(const std::vector<std::string>& descriptions) {
  Survey survey;
  std::set<std::string> names;
  std::set<std::string> routes;
  for (const std::string& description : descriptions) {
    const Host host = Host::read(description);
    names.insert(host.name);
    if (leads_outward(host.route)) routes.insert(host.route);
    survey.hopeless = survey.hopeless || host.lacks_address;
    survey.lazy = survey.lazy && host.lazy;
  }
  if (!routes.empty()) survey.outward_route = *routes.begin();
  survey.several_hosts = names.size() > 1 || routes.size() > 1;
  return survey.text();
}

Endpoint choose_endpoint(const std::string& description, const std::string& survey) {
  const Survey all = Survey::read(survey);
  const std::string interface = named_interface();
  const std::string route = route_to_others(Host::read(description), all);
  return {interface.empty() ? route : "", interface, all.lazy, doubt_of(interface, route, all),
          all.hopeless};
}

}  // namespace rankwise::detail
