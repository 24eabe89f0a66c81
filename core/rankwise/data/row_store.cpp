#include "rankwise/data/row_store.hpp"

#include <algorithm>
#include <functional>

#include "rankwise/base/text.hpp"
#include "rankwise/data/elements.hpp"

namespace rankwise::detail {

const RowStore& RowStore::of(const Rows& rows) {
  static const RowStore none;
  return rows.store_ ? *rows.store_ : none;
}

RowStore& RowStore::to_change(Rows& rows) {
  if (rows.store_.use_count() != 1) rows.store_ = std::make_shared<RowStore>(of(rows));
  return *rows.store_;
}

std::int64_t RowStore::size() const {
  return columns.empty() ? std::ssize(ends) : columns.front().rows.size();
}

ByteSpan RowStore::bytes_of(std::int64_t first, std::int64_t count) const {
  if (!arrivals.empty()) await_arrivals();
  const auto start_of = [this](std::int64_t row) {
    return row == 0 ? 0 : ends[static_cast<std::size_t>(row - 1)];
  };
  return borrowed.value_or(owned.bytes()).first(start_of(first + count)).subspan(start_of(first));
}

std::span<const std::int64_t> RowStore::extents_of(std::int64_t first, std::int64_t count) const {
  const std::size_t dimensions = type.value_or(RowType{}).dimensions;
  return std::span(extents).subspan(static_cast<std::size_t>(first) * dimensions,
                                    static_cast<std::size_t>(count) * dimensions);
}

void RowStore::write_elements(const View& array) {
  const std::size_t start = owned.bytes().size();
  const std::size_t size = checked_byte_size(array);
  if (size == 0) return;
  if (array.transfer() != nullptr) {
    owned.resize(start + size);
    arrivals.push_back({start, array});
    return;
  }
  const std::less<> before;
  if (!before(array.data(), owned.at(0)) && before(array.data(), owned.at(start))) {
    // It is borrowed from this very store, so it is copied before the store can move.
    Bytes bytes(size);
    array.copy_to(bytes.data());
    owned.raw(bytes);
    return;
  }
  owned.expect(size);
  for_each_stretch(array, [this](ByteSpan bytes) { owned.raw(bytes); });
}

void RowStore::end_row(std::span<const std::int64_t> its_extents) {
  extents.insert(extents.end(), its_extents.begin(), its_extents.end());
  ends.push_back(owned.bytes().size());
}

void RowStore::append(const RowStore& from, std::int64_t first, std::int64_t count) {
  owned.raw(from.bytes_of(first, count));
  const std::span<const std::int64_t> more = from.extents_of(first, count);
  extents.insert(extents.end(), more.begin(), more.end());
  const auto their_ends = std::span(from.ends).subspan(static_cast<std::size_t>(first),
                                                       static_cast<std::size_t>(count));
  for (const std::size_t end : their_ends)
    ends.push_back(owned.bytes().size() - (their_ends.back() - end));
}

std::vector<const View*> RowStore::arriving() const {
  std::vector<const View*> views;
  views.reserve(arrivals.size());
  for (const Arrival& arrival : arrivals) views.push_back(&arrival.array);
  for (const Rows::Column& column : columns) {
    const std::vector<const View*> more = of(column.rows).arriving();
    views.insert(views.end(), more.begin(), more.end());
  }
  return views;
}

void RowStore::await_arrivals() const {
  for (const Rows::Column& column : columns) of(column.rows).await_arrivals();
  if (arrivals.empty()) return;
  for (const Arrival& arrival : arrivals) arrival.array.copy_to(owned.at(arrival.offset));
  arrivals = std::vector<Arrival>();
}

void raise_type_conflict(std::int64_t row, const RowType& type, const RowType& before) {
  throw InputError(ErrorCode::type_conflict,
                   concat("Row ", row, " holds ", to_string(type), ", but those before it hold ",
                          to_string(before), ". Convert them to one type."));
}

bool is_integer_text(std::string_view text) {
  if (text == "0") return true;
  if (text.starts_with('-')) text.remove_prefix(1);
  return !text.empty() && text.front() != '0' && text.find_first_not_of("0123456789") == text.npos;
}

std::string problem_with_names(std::vector<std::pair<Rows::Column::Key, std::string_view>> names) {
  using Key = Rows::Column::Key;
  if (names.empty()) return "records have no columns";
  const bool is_tuple = names.front().first == Key::position;
  for (std::size_t index = 0; index < names.size(); ++index) {
    const auto [key, name] = names[index];
    if (is_tuple != (key == Key::position) || (is_tuple && name != concat(index)))
      return concat("the column ", quote(name),
                    " breaks the order of positions, which count from 0");
    if (key != names.front().first && (is_named(key) || is_named(names.front().first)))
      return concat("the column ", quote(name), " has another kind of key than the first");
    if (key == Key::integer && !is_integer_text(name))
      return concat("the column ", quote(name), " is no integer");
  }
  std::ranges::sort(names);
  const auto twice = std::ranges::adjacent_find(names);
  return twice == names.end() ? "" : concat("two columns are named ", quote(twice->second));
}

}  // namespace rankwise::detail
