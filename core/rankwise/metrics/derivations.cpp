#include "rankwise/metrics/derivations.hpp"

#include <algorithm>
#include <numeric>

#include "rankwise/base/error.hpp"
#include "rankwise/base/text.hpp"
#include "rankwise/metrics/metrics.hpp"
#include "rankwise/numeric/optional_number.hpp"
#include "rankwise/protocol/channel.hpp"

namespace rankwise {

void Derivation::refuse_integer() {
  throw InputError(ErrorCode::limit_exceeded,
                   "The function returned an integer that does not fit int64. Return a double.");
}

namespace detail {
namespace {

constexpr std::size_t longest_derivation_error = 1000;
constexpr std::string_view how_to_derive_again =
    ". Nothing is lost: give derive() another function for that name, or none, and repeat this "
    "call.";

// A guard must not report it: the others would get that in place of their next call.
[[noreturn]] void raise_as_shared(const Group& group, ErrorCode code, const std::string& message,
                                  const std::vector<int>& ranks, const std::exception_ptr& cause) {
  const auto error = [&] { return AgreedError(code, message, ranks); };
  channel_of(group)->note_shared(identify(error()));
  if (!cause) throw error();
  try {
    std::rethrow_exception(cause);
  } catch (...) {
    std::throw_with_nested(error());
  }
}

// A sync gives each warning only once, so one whose report is lost must go with the error.
std::string warnings_to_pass_on(const Report& report) {
  std::string text;
  for (const std::string& warning : report.warnings()) text += concat(" Also: ", warning);
  return text;
}

bool is_unknown_name(const std::exception& error) {
  const auto* const ours = dynamic_cast<const InputError*>(&error);
  return ours != nullptr && ours->code() == ErrorCode::unknown_name;
}

}  // namespace

void Derivations::set(std::string_view name, Derivation function) {
  check_name(name, "metric");
  const auto found = std::ranges::find(functions_, name, &Functions::value_type::first);
  if (found == functions_.end()) {
    if (function) functions_.emplace_back(name, std::move(function));
  } else if (function) {
    found->second = std::move(function);
  } else {
    functions_.erase(found);
  }
}

std::string Derivations::settings(When when) const {
  std::string names;
  for (const auto& [name, function] : functions_)
    names += concat(names.empty() ? "\"" : ", \"", name, "\"");
  return empty() ? "" : concat(when == When::now ? "derive=(" : "derive_later=(", names, ")");
}

Task<> Derivations::add_together(Group group, Report& report) const {
  if (empty()) co_return;
  refuse_clashes(group, report);
  const Functions functions = functions_;
  const Failure mine = run(functions, report);

  Request request({Operation::reduce, "derived values"});
  request.payload().text(mine.text);
  for (const auto& named : functions)
    write_optional_number(request.payload(), report.entry(named.first).value);
  Task<RankAnswers> sharing =
      Channel::run(channel_of(group), std::move(request), [&](Inbox& inbox) {
        RankAnswers answers;
        for (Reader& in : inbox) {
          if (const std::string_view text = in.text(); !text.empty())
            answers.add(in.sender(), printable(text, 2 * longest_derivation_error));
          for (const auto& named : functions) {
            const std::optional<Number> value = read_optional_number(in);
            if (in.sender() == 0) put(report, named.first, value);
          }
          in.require_end();
        }
        return answers;
      });
  const RankAnswers failures = co_await sharing;
  if (failures.empty()) co_return;

  const std::string message =
      concat("Deriving ", failures.summary(), how_to_derive_again, warnings_to_pass_on(report));
  raise_as_shared(group, ErrorCode::rank_failed, message, failures.ranks(), mine.cause);
}

void Derivations::add_alone(const Group& group, Report& report) const {
  refuse_clashes(group, report);
  const Failure failure = run(Functions(functions_), report);
  if (!failure.cause) return;
  const std::string message = concat("Deriving ", failure.text, how_to_derive_again);
  raise_as_shared(group, ErrorCode::rank_failed, message, {group.rank()}, failure.cause);
}

void Derivations::add_locally(Report& report) const { run(Functions(functions_), report); }

// All ranks have the same report and the same names, so they agree on this without an exchange.
void Derivations::refuse_clashes(const Group& group, const Report& report) const {
  for (const auto& [name, function] : functions_) {
    if (report.entry(name).name.empty()) continue;
    const std::string message = concat(
        quote(name),
        " is both recorded and derived. Nothing is lost: on every rank, give derive() no function "
        "for that name, derive under another, and repeat this call.",
        warnings_to_pass_on(report));
    std::vector<int> all(static_cast<std::size_t>(group.size()));
    std::iota(all.begin(), all.end(), 0);
    raise_as_shared(group, ErrorCode::kind_conflict, message, all, nullptr);
  }
}

Derivations::Failure Derivations::run(const Functions& functions, Report& report) {
  Failure first;
  for (const auto& [name, function] : functions) {
    if (!report.entry(name).name.empty()) continue;
    std::optional<Number> value;
    std::string outcome = "returned no value";
    try {
      value = function.value_for(report);
    } catch (const std::exception& error) {
      const std::string text = printable(error.what(), longest_derivation_error);
      const bool lacks_input = is_unknown_name(error);
      outcome = concat(lacks_input ? "lacked an input (" : "failed (", text, ")");
      if (!lacks_input && !first.cause)
        first = {concat(quote(name), " ", outcome), std::current_exception()};
    }
    Report::Entry& entry = put(report, name, value);
    if (!value) entry.absence = concat("its function ", outcome);
  }
  return first;
}

Report::Entry& Derivations::put(Report& report, const std::string& name,
                                std::optional<Number> value) {
  auto entry = std::ranges::lower_bound(report.entries_, name, {}, &Report::Entry::name);
  if (entry == report.entries_.end() || entry->name != name)
    entry = report.entries_.emplace(entry, name, name.size());

  auto& values = report.values_;
  auto place = std::ranges::lower_bound(values, name, {}, &std::pair<std::string, Number>::first);
  if (entry->value) place = values.erase(place);
  if (value) values.emplace(place, name, *value);
  entry->value = value;
  if (!value && entry->absence.empty()) entry->absence = "its function gave rank 0 no value";
  return *entry;
}

PendingReport with_derivations(PendingReport pending, Derivations derived) {
  pending.derived_ = std::make_shared<const Derivations>(std::move(derived));
  return pending;
}

}  // namespace detail
}  // namespace rankwise
