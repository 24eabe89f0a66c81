// When a rank's exception is reported to the other ranks. C++ and the bindings share this rule.
#pragma once

#include <cstdint>
#include <exception>
#include <string>
#include <string_view>

#include "rankwise/protocol/group.hpp"

namespace rankwise::detail {

/// Tells one exception from another, in any language.
struct ErrorIdentity {
  std::string message;
  /// Null for an AgreedError, which a binding makes anew from its message.
  const void* address = nullptr;

  friend bool operator==(const ErrorIdentity&, const ErrorIdentity&) = default;
};

ErrorIdentity identify(const std::exception& error);
/// Of the exception that is being handled.
ErrorIdentity identify_current_error();

/// Takes the place of a call, and raises rank_failed on this rank too.
Task<> fail_on_all_ranks(std::shared_ptr<Channel> channel, std::string_view cause);

/// Group::fail. The guards that are open will not report `error` again.
Task<> report_failure(Group group, std::string cause, ErrorIdentity error);

/// For an exception that leaves a guard, which opened when `start` errors had been shared.
/// Reports it, unless the other ranks have learnt of it since then or can no longer be told. The
/// caller needs its own exception, so this raises no Error.
Task<> report_if_news(Group group, std::uint64_t start, std::string cause, ErrorIdentity error);

}  // namespace rankwise::detail
