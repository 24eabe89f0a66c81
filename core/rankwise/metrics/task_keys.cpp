#include "rankwise/metrics/task_keys.hpp"

#include <algorithm>
#include <iterator>

#include "rankwise/base/text.hpp"

namespace rankwise::detail {
namespace {

// So many digits fit an int64. Any before them belong to the stem.
constexpr std::size_t most_key_digits = 18;
constexpr std::int64_t end_of_key_places = 1'000'000'000'000'000'001;

}  // namespace

TaskKeys::Place TaskKeys::place_of(std::string_view key) {
  const std::size_t digits = key.size() - (key.find_last_not_of("0123456789") + 1);
  std::size_t start = key.size() - std::min(digits, most_key_digits);
  // Leading zeros go to the stem, which keeps "07" apart from "7".
  while (start + 1 < key.size() && key[start] == '0') ++start;
  std::int64_t number = 0;
  for (const char digit : key.substr(start)) number = (10 * number) + (digit - '0');
  return {std::string(key.substr(0, start)), digits > 0 ? number + 1 : 0};
}

void TaskKeys::add_run(Place first, std::int64_t end) {
  auto run = runs_.upper_bound(first);
  if (run != runs_.begin() && std::prev(run)->first.first == first.first &&
      std::prev(run)->second >= first.second) {
    --run;
  } else {
    run = runs_.emplace_hint(run, std::move(first), end);
  }
  run->second = std::max(run->second, end);
  auto next = std::next(run);
  while (next != runs_.end() && next->first.first == run->first.first &&
         next->first.second <= run->second) {
    run->second = std::max(run->second, next->second);
    next = runs_.erase(next);
  }
}

void TaskKeys::add(std::string_view key) {
  const Place place = place_of(key);
  add_run(place, place.second + 1);
}

void TaskKeys::add(const TaskKeys& other) {
  for (const auto& [first, end] : other.runs_) add_run(first, end);
}

std::optional<std::int64_t> TaskKeys::first_in(const Place& first, std::int64_t end) const {
  const auto next = runs_.upper_bound(first);
  if (next != runs_.begin() && std::prev(next)->first.first == first.first &&
      std::prev(next)->second > first.second)
    return first.second;
  if (next != runs_.end() && next->first.first == first.first && next->first.second < end)
    return next->first.second;
  return std::nullopt;
}

bool TaskKeys::contains(std::string_view key) const {
  const Place place = place_of(key);
  return first_in(place, place.second + 1).has_value();
}

std::optional<std::string> TaskKeys::first_shared(const TaskKeys& other) const {
  for (const auto& [first, end] : other.runs_) {
    if (const std::optional<std::int64_t> found = first_in(first, end))
      return *found > 0 ? concat(first.first, *found - 1) : first.first;
  }
  return std::nullopt;
}

void TaskKeys::write(Writer& out) const {
  out.varint(runs_.size());
  for (const auto& [first, end] : runs_) {
    out.text(first.first);
    out.count(first.second);
    out.count(end - first.second);
  }
}

TaskKeys TaskKeys::read(Reader& in) {
  TaskKeys keys;
  for (std::size_t left = in.list_length(); left > 0; --left) {
    const std::string_view stem = in.text();
    const std::int64_t first = in.count(end_of_key_places);
    const std::int64_t length = in.count(end_of_key_places - first);
    in.require(length > 0, "a run of keys is empty");
    keys.add_run({std::string(stem), first}, first + length);
  }
  return keys;
}

}  // namespace rankwise::detail
