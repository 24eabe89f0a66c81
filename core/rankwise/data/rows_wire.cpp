#include "rankwise/data/rows_wire.hpp"

#include <algorithm>

#include "rankwise/base/error.hpp"
#include "rankwise/base/text.hpp"

namespace rankwise::detail {

void RowsSummary::write(Writer& out) const {
  out.flag(type.has_value());
  if (!type) return;
  out.count(static_cast<int>(type->form));
  if (type->form == RowType::Form::numbers) {
    out.count(static_cast<int>(type->dtype));
    out.varint(type->dimensions);
  }
  out.count(size);
}

RowsSummary RowsSummary::read(Reader& in) {
  if (!in.flag()) return {in.sender()};
  RowType type{.form =
                   static_cast<RowType::Form>(in.count(static_cast<int>(RowType::Form::bytes)))};
  if (type.form == RowType::Form::numbers) {
    type.dtype = static_cast<DType>(in.count(static_cast<int>(DType::float64)));
    type.dimensions = static_cast<std::size_t>(in.count(limits::dimensions));
  }
  return {in.sender(), type, in.count()};
}

void RowsAccess::copy_row(Rows& to, const Rows& from, std::int64_t index) {
  to.append_bytes(from.type_.value_or(RowType{}), from.extents(index), from.bytes(index));
}

void RowsAccess::copy_row(Rows& to, const BorrowedRows& from, std::int64_t index) {
  const RowType type = from.type.value_or(RowType{});
  const auto row = static_cast<std::size_t>(index);
  const std::size_t begin = row == 0 ? 0 : from.ends[row - 1];
  to.append_bytes(type, std::span(from.extents).subspan(row * type.dimensions, type.dimensions),
                  from.data.subspan(begin, from.ends[row] - begin));
}

Rows RowsAccess::empty_of(const std::optional<RowType>& type) {
  Rows rows;
  rows.type_ = type;
  return rows;
}

Rows RowsAccess::with_room_for(const std::optional<RowType>& type,
                               std::span<const BorrowedRows> lists) {
  std::size_t bytes = 0;
  for (const BorrowedRows& list : lists) bytes += list.data.size();
  Rows rows = empty_of(type);
  rows.data_.reserve(bytes);
  return rows;
}

Rows RowsAccess::of_arrays(std::span<const View> arrays) {
  std::uint64_t bytes = 0;
  for (const View& array : arrays) {
    bytes += static_cast<std::uint64_t>(array.size()) * size_of(array.dtype());
    if (bytes > limits::payload_bytes) break;
  }
  Rows rows;
  // Past the limit, the error should come from there and not from here.
  if (bytes <= limits::payload_bytes) rows.data_.reserve(static_cast<std::size_t>(bytes));
  for (const View& array : arrays) rows.push_back(array);
  return rows;
}

Rows RowsAccess::join(std::span<const BorrowedRows> by_rank, std::string_view what) {
  std::vector<RowsSummary> summaries;
  for (const BorrowedRows& list : by_rank)
    summaries.push_back({static_cast<int>(summaries.size()), list.type, list.size()});
  Rows all = with_room_for(agree_on_type(summaries, what), by_rank);
  for (const BorrowedRows& list : by_rank) {
    for (std::int64_t row = 0; row < list.size(); ++row) copy_row(all, list, row);
  }
  return all;
}

Rows RowsAccess::of_one_text(Bytes text) {
  Rows rows;
  rows.data_ = std::move(text);
  rows.close_row({.form = RowType::Form::text}, Shape{std::ssize(rows.data_)});
  return rows;
}

void RowsAccess::write(Writer& out, const Rows& rows) {
  RowsSummary{0, rows.type_, rows.size()}.write(out);
  for (const std::int64_t extent : rows.extents_) out.count(extent);
  out.raw(rows.data_);
}

void RowsAccess::write(Writer& out, const Rows& rows, std::span<const std::int64_t> chosen) {
  RowsSummary{0, rows.type_, std::ssize(chosen)}.write(out);
  std::size_t bytes = 0;
  for (const std::int64_t row : chosen) {
    for (const std::int64_t extent : rows.extents(row)) out.count(extent);
    bytes += rows.bytes(row).size();
  }
  out.expect(bytes);
  for (const std::int64_t row : chosen) out.raw(rows.bytes(row));
}

BorrowedRows RowsAccess::borrow(Reader& in) {
  const RowsSummary summary = RowsSummary::read(in);
  BorrowedRows rows{summary.type};
  if (!rows.type) return rows;
  const RowType type = *rows.type;
  in.require(std::cmp_less_equal(summary.size, in.rest().size()),
             "a list is longer than the message");

  std::uint64_t end = 0;
  for (std::int64_t row = 0; row < summary.size; ++row) {
    for (std::size_t i = 0; i < type.dimensions; ++i) rows.extents.push_back(in.count());
    const std::int64_t elements =
        element_count(std::span(rows.extents).last(type.dimensions)).value_or(-1);
    in.require(elements >= 0, "a row has too many elements");
    end += static_cast<std::uint64_t>(elements) * size_of(type.dtype);
    in.require(end <= in.rest().size(), "its rows are longer than the message");
    rows.ends.push_back(static_cast<std::size_t>(end));
  }
  rows.data = in.raw(end);
  return rows;
}

Rows RowsAccess::read(Reader& in) {
  BorrowedRows borrowed = borrow(in);
  Rows rows = empty_of(borrowed.type);
  rows.extents_ = std::move(borrowed.extents);
  rows.ends_ = std::move(borrowed.ends);
  rows.data_.assign(borrowed.data.begin(), borrowed.data.end());
  return rows;
}

std::optional<RowType> agree_on_type(std::span<const RowsSummary> held, std::string_view what) {
  const auto has_rows = [](const RowsSummary& rows) { return rows.size > 0; };
  const auto filled = std::ranges::find_if(held, has_rows);
  if (filled == held.end()) {
    const auto typed =
        std::ranges::find_if(held, [](const RowsSummary& rows) { return rows.type.has_value(); });
    return typed == held.end() ? std::nullopt : typed->type;
  }
  const auto agrees = [&](const RowsSummary& rows) {
    return !has_rows(rows) || rows.type == filled->type;
  };
  if (std::ranges::all_of(held, agrees)) return filled->type;

  RankAnswers types;
  for (const RowsSummary& rows : held) {
    if (rows.type && has_rows(rows)) types.add(rows.rank, to_string(*rows.type));
  }
  throw AgreedError(ErrorCode::type_conflict,
                    concat("The rows of ", what, " differ in type: ", types.summary(),
                           ". Convert them to one type on every rank."),
                    types.ranks());
}

}  // namespace rankwise::detail
