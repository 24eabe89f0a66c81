#include "rankwise/metrics/report.hpp"

#include <algorithm>
#include <charconv>
#include <ostream>

#include "rankwise/base/error.hpp"
#include "rankwise/base/text.hpp"
#include "rankwise/statistics/confusion.hpp"

namespace rankwise {

bool Report::contains(std::string_view name) const { return entry(name).value.has_value(); }

Number Report::operator[](std::string_view name) const {
  const Entry& found = entry(name);
  if (found.value) return *found.value;
  std::string reason = detail::concat("no rank recorded it. It has ", detail::list_names(values_));
  if (found.confusion) {
    reason = "it is a classification, with results under names such as its own plus \"/accuracy\"";
    if (!contains(detail::concat(name, "/accuracy")))
      reason = "it is a multi-label classification, with results under its name and a suffix";
  } else if (found.array) {
    reason = "it has only an array, which array() gives";
  } else if (!found.absence.empty()) {
    reason = found.absence;
  } else if (found.count > 0) {
    reason = detail::concat("it is not defined for its ", detail::counted(count(name), "element"));
  } else if (!found.name.empty()) {
    reason = "all its elements were masked or skipped, or there were none";
  }
  throw InputError(ErrorCode::unknown_name,
                   detail::concat("The report has no ", detail::quote(name), ": ", reason,
                                  ". Check first that it has the name."));
}

std::vector<std::int64_t> Report::integer_keys(std::string_view name) const {
  std::vector<std::int64_t> numbers;
  for (const std::string& key : entry(name).keys) {
    std::int64_t& number = numbers.emplace_back();
    std::from_chars(key.data(), key.data() + key.size(), number);
    if (std::to_string(number) == key) continue;
    throw InputError(ErrorCode::invalid_dtype,
                     detail::concat(detail::quote(name), " has the key ", detail::quote(key),
                                    ", which is no int64. Read its keys as text."));
  }
  std::ranges::sort(numbers);
  return numbers;
}

View Report::array(std::string_view name) const {
  if (const auto& found = entry(name).array) return *found;
  throw InputError(ErrorCode::unknown_name,
                   detail::concat("The report has no array ", detail::quote(name),
                                  ". array_names() lists those that it has."));
}

std::vector<std::string> Report::array_names() const {
  std::vector<std::string> names;
  for (const Entry& each : entries_) {
    if (each.array) names.push_back(each.name);
  }
  return names;
}

Confusion Report::confusion(std::string_view name) const {
  if (const auto& found = entry(name).confusion) return *found;
  throw InputError(
      ErrorCode::unknown_name,
      detail::concat("The report has no classification ", detail::quote(name),
                     ". Record one with classify(), and ask count() for its samples."));
}

const Report::Entry& Report::entry(std::string_view name) const {
  static const Entry none("", 0);
  const auto found = std::ranges::lower_bound(entries_, name, {}, &Entry::name);
  return found != entries_.end() && found->name == name ? *found : none;
}

std::ostream& operator<<(std::ostream& out, const Report& report) {
  std::string_view separator;
  for (const auto& [name, value] : report) {
    out << separator << detail::printable(name, std::string::npos) << '=' << value;
    separator = " ";
  }
  return out;
}

}  // namespace rankwise
