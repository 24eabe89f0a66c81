// What the operating system knows of this host's addresses. They are numeric text, or empty.
#pragma once

#include <string>

namespace rankwise::detail {

std::string host_name();
/// The address from which this host would send to `host`. It sends nothing there, but looking up a
/// name may block.
std::string address_toward(const std::string& host);
/// The first address of a network interface, which is the one that Gloo takes.
std::string address_of_interface(const std::string& name);
bool is_loopback(const std::string& address);

}  // namespace rankwise::detail
