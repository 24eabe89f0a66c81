#include "rankwise/evaluation/row_set.hpp"

#include <algorithm>
#include <iterator>
#include <limits>

#include "rankwise/base/limits.hpp"

namespace rankwise::detail {

RowSet::Runs::iterator RowSet::split(Runs::iterator run, std::int64_t id) {
  if (run->first == id) return run;
  const auto rest = runs_.emplace_hint(std::next(run), id, run->second);
  run->second.end = id;
  return rest;
}

void RowSet::join_with_next(Runs::iterator run) {
  const auto next = std::next(run);
  if (next == runs_.end() || next->first != run->second.end ||
      next->second.parts != run->second.parts)
    return;
  run->second.end = next->second.end;
  runs_.erase(next);
}

void RowSet::add(std::int64_t first, std::int64_t end, std::span<const std::int64_t> parts) {
  while (first < end) {
    const auto next = runs_.upper_bound(first);
    auto run = next == runs_.begin() ? runs_.end() : std::prev(next);
    if (run != runs_.end() && run->second.end > first) {
      run = split(run, first);
      if (run->second.end > end) split(run, end);
      std::vector<std::int64_t> both;
      std::ranges::set_union(run->second.parts, parts, std::back_inserter(both));
      run->second.parts = std::move(both);
    } else {
      if (run == runs_.end() || run->second.end < first ||
          !std::ranges::equal(run->second.parts, parts))
        run = runs_.emplace_hint(next, first, Run{first, {parts.begin(), parts.end()}});
      run->second.end = next == runs_.end() ? end : std::min(end, next->first);
    }
    first = run->second.end;
    join_with_next(run);
    if (run != runs_.begin()) join_with_next(std::prev(run));
  }
}

void RowSet::add(const RowSet& other) {
  for (const auto& [first, run] : other.runs_) add(first, run.end, run.parts);
}

const RowSet::Run* RowSet::find(std::int64_t id) const {
  const auto next = runs_.upper_bound(id);
  if (next == runs_.begin()) return nullptr;
  const Run& run = std::prev(next)->second;
  return run.end > id ? &run : nullptr;
}

bool RowSet::contains(std::int64_t id, std::int64_t part) const {
  const Run* const run = find(id);
  return run != nullptr && std::ranges::binary_search(run->parts, part);
}

std::int64_t RowSet::samples() const {
  std::int64_t count = 0;
  for (const auto& [first, run] : runs_) count += run.end - first;
  return count;
}

std::int64_t RowSet::rows() const {
  std::int64_t count = 0;
  for (const auto& [first, run] : runs_) count += (run.end - first) * std::ssize(run.parts);
  return count;
}

Indices RowSet::ids() const {
  Indices list;
  for (const auto& [first, run] : runs_)
    list.push_back_run(first, 1, run.end - first, std::ssize(run.parts));
  return list;
}

Indices RowSet::parts() const {
  Indices list;
  for (const auto& [first, run] : runs_) {
    if (run.parts.size() == 1) {
      list.push_back_run(run.parts.front(), 0, run.end - first);
    } else {
      list.push_back_cycles(run.parts, run.end - first);
    }
  }
  return list;
}

Indices RowSet::present() const {
  Indices list;
  for (const auto& [first, run] : runs_) list.push_back_run(first, 1, run.end - first);
  return list;
}

Indices RowSet::absent(std::int64_t size) const {
  Indices list;
  std::int64_t next = 0;
  for (const auto& [first, run] : runs_) {
    list.push_back_run(next, 1, first - next);
    next = run.end;
  }
  list.push_back_run(next, 1, size - next);
  return list;
}

void RowSet::write(Writer& out) const {
  out.varint(runs_.size());
  std::int64_t previous_end = 0;
  for (const auto& [first, run] : runs_) {
    out.count(first - std::exchange(previous_end, run.end));
    out.count(run.end - first);
    out.varint(run.parts.size());
    for (const std::int64_t part : run.parts) out.count(part);
  }
}

RowSet RowSet::read(Reader& in, std::int64_t size) {
  RowSet set;
  std::int64_t end = 0;
  std::int64_t room = limits::elements;
  for (std::size_t left = in.list_length(); left > 0; --left) {
    const std::int64_t first = end + in.count(size - end);
    end = first + in.count(size - first);
    std::vector<std::int64_t> parts(in.list_length());
    for (std::int64_t& part : parts) part = in.count(std::numeric_limits<std::int64_t>::max() - 1);
    in.require(first < end && !parts.empty() &&
                   std::ranges::adjacent_find(parts, std::greater_equal()) == parts.end(),
               "a run of rows is empty or out of order");
    in.require(end - first <= room / std::ssize(parts), "it has too many rows");
    room -= (end - first) * std::ssize(parts);
    set.add(first, end, parts);
  }
  return set;
}

}  // namespace rankwise::detail
