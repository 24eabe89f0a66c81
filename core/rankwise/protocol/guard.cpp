#include "rankwise/protocol/guard.hpp"

#include "rankwise/base/error.hpp"
#include "rankwise/base/text.hpp"
#include "rankwise/protocol/channel.hpp"

namespace rankwise::detail {
namespace {

// Causes often end in a long backtrace, which the failing rank can print for itself.
constexpr std::size_t longest_cause = 2000;

}  // namespace

ErrorIdentity identify(const std::exception& error) {
  return {error.what(), dynamic_cast<const AgreedError*>(&error) != nullptr ? nullptr : &error};
}

ErrorIdentity identify_current_error() {
  try {
    throw;
  } catch (const std::exception& error) {
    return identify(error);
  } catch (...) {
    return {"an exception that is no std::exception"};
  }
}

Task<> fail_on_all_ranks(std::shared_ptr<Channel> channel, std::string_view cause) {
  Request request({Operation::fail});
  request.payload().text(printable(cause, longest_cause));
  return Channel::run(std::move(channel), std::move(request), [](Inbox& /*inbox*/) {});
}

Task<> report_failure(Group group, std::string cause, ErrorIdentity error) {
  try {
    Task<> telling = fail_on_all_ranks(channel_of(group), cause);
    co_await telling;
  } catch (const AgreedError&) {  // NOLINT(bugprone-empty-catch): this rank caused it.
  }
  channel_of(group)->note_shared(std::move(error));
}

Task<> report_if_news(Group group, std::uint64_t start, std::string cause, ErrorIdentity error) {
  if (group.closed() || channel_of(group)->has_shared(error, start)) co_return;
  try {
    Task<> telling = report_failure(group, std::move(cause), std::move(error));
    co_await telling;
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the caller needs its own error.
  }
}

}  // namespace rankwise::detail
