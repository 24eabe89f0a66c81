#include <algorithm>
#include <stdexcept>

#include "rankwise/base/error.hpp"
#include "rankwise/base/text.hpp"
#include "rankwise/base/wire.hpp"
#include "rankwise/conformance/script.hpp"
#include "rankwise/conformance/values.hpp"

namespace rankwise::conformance {
namespace {

using detail::Bytes;
using detail::concat;
using detail::Exchange;

Json describe_exchange(const Exchange& exchange, const Json& expected) {
  const detail::ByteSpan frame = exchange.frame;
  Json description{{"size", frame.size()}};
  if (exchange.sizes) description["longest"] = std::ranges::max(*exchange.sizes);
  if (exchange.root) description["root"] = *exchange.root;
  // Frames that are too long to spell out are given by their sizes alone.
  if (!expected.empty() && !expected.front().contains("start")) return description;
  std::size_t used = frame.size();
  while (used > 0 && frame[used - 1] == std::byte{0}) --used;
  description["start"] = to_hex(frame.first(used));
  return description;
}

// Stands between a call and the backend, whichever that is, to see and damage what the call sends.
Task<Json> relay(Task<Json> call, const Step& step, Json& sends) {
  detail::Driver<Json> driver(std::move(call));
  Bytes damaged;  // It outlives the exchange, because a group of one may reply with this itself.
  while (Exchange* const asked = driver.advance()) {
    Exchange passed_on = *asked;
    if (step.damage && sends.empty()) {
      damaged.assign(asked->frame.begin(), asked->frame.end());
      std::ranges::copy(step.damage->bytes, damaged.data() + step.damage->offset);
      passed_on.frame = damaged;
    }
    sends.push_back(step.expected.contains("sends")
                        ? describe_exchange(passed_on, step.expected["sends"])
                        : Json());
    try {
      co_await passed_on;
      if (step.loses == std::ssize(sends) - 1) throw std::runtime_error("the reply was lost");
      asked->reply = passed_on.reply;
      asked->pieces = passed_on.pieces;
    } catch (...) {
      asked->error = std::current_exception();
    }
  }
  co_return driver.result();
}

// Whether the error has the class that its code and ranks call for.
bool has_proper_class(const Error& error) {
  if (error.code() >= ErrorCode::rank_absent)
    return dynamic_cast<const TransportError*>(&error) != nullptr;
  if (!error.ranks().empty() || error.code() == ErrorCode::missing_ids)
    return dynamic_cast<const AgreedError*>(&error) != nullptr;
  return dynamic_cast<const InputError*>(&error) != nullptr;
}

struct Observed {
  Json actual = Json::object();
  std::string message;
};

Task<Observed> observe(const Step& step, Rank& rank) {
  Observed observed;
  Json sends = Json::array();
  try {
    Task<Json> call = relay(step.action(rank), step, sends);
    Json result = co_await call;
    observed.actual["expect"] = std::move(result);
  } catch (const Error& error) {
    observed.actual["error"] = {{"code", to_string(error.code())}, {"ranks", error.ranks()}};
    if (!has_proper_class(error)) observed.actual["error"]["class"] = "wrong";
    observed.message = error.what();
  } catch (const std::exception& error) {
    observed.actual["exception"] = error.what();
  }
  if (step.expected.contains("exchanges")) observed.actual["exchanges"] = sends.size();
  if (step.expected.contains("sends")) observed.actual["sends"] = sends;
  co_return observed;
}

// A transport need not know all who are absent, or any. It must not blame a rank that came.
bool is_vaguer_absence(const Json& actual, const Json& expected) {
  if (!actual.contains("error") || !expected.contains("error")) return false;
  const Json& raised = actual["error"];
  const Json& absence = expected["error"];
  if (absence["code"] != to_string(ErrorCode::rank_absent)) return false;
  const auto named = raised["ranks"].get<std::set<int>>();
  return std::ranges::includes(absence["ranks"].get<std::set<int>>(), named) &&
         (raised["code"] == to_string(ErrorCode::transport_failed) ||
          (raised["code"] == absence["code"] && !named.empty()));
}

Json expected_of(const Step& step, const Json& actual, bool names_absent_ranks) {
  Json expected = step.expected;
  if (!names_absent_ranks && is_vaguer_absence(actual, expected)) {
    for (const char* const key : {"code", "ranks"}) expected["error"][key] = actual["error"][key];
  }
  return expected;
}

}  // namespace

Task<> perform(const std::vector<Step>& steps, Rank& rank, bool names_absent_ranks) {
  for (const Step& step : steps) {
    if (!step.ranks.contains(rank.group.rank())) continue;
    Task<Observed> observing = observe(step, rank);
    const Observed observed = co_await observing;

    // As text, because JSON's own equality takes -0.0 for 0.0 and 1.0 for 1.
    const std::string expected = show(expected_of(step, observed.actual, names_absent_ranks));
    if (show(observed.actual) == expected) continue;
    rank.failures.push_back(
        concat("rank ", rank.group.rank(), ", call ", step.number, " (", step.call,
               ")\n  expected ", expected, "\n  actual   ", show(observed.actual),
               observed.message.empty() ? "" : "\n  message  ", observed.message));
  }
}

}  // namespace rankwise::conformance
