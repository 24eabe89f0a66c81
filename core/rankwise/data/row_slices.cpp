#include "rankwise/data/row_slices.hpp"

#include <algorithm>

#include "rankwise/data/object_wire.hpp"

namespace rankwise::detail {
namespace {

using Form = RowType::Form;

void borrow_elements(Reader& in, RowStore& store, const RowType& type, std::int64_t size) {
  const std::size_t end = read_extents(in, store, size, in.rest().size());
  store.borrowed = in.raw(end);
  // Damage must show now, and not when a user reads the row.
  for (std::int64_t row = 0; type.form == Form::objects && row < size; ++row)
    read_object({store.bytes_of(row), in.sender()}, nullptr);
}

Rows borrow_body(Reader& in, const Schema& schema, std::int64_t size) {
  Rows rows = empty_rows(schema);
  RowStore& store = RowStore::to_change(rows);
  for (const Schema::Column& column : schema.columns)
    store.columns.push_back({column.name, borrow_body(in, column.schema, size), column.key});
  if (schema.columns.empty()) borrow_elements(in, store, schema.type, size);
  return rows;
}

}  // namespace

Rows empty_rows(const Schema& schema) {
  Rows rows;
  RowStore& store = RowStore::to_change(rows);
  store.type = schema.type;
  store.tensors = schema.tensors;
  store.arrays = schema.arrays;
  return rows;
}

std::size_t read_extents(Reader& in, RowStore& store, std::int64_t rows, std::size_t most) {
  in.require(std::cmp_less_equal(rows, most), "a list is longer than the message");
  const RowType type = store.type.value_or(RowType{});
  const std::size_t start = store.ends.empty() ? 0 : store.ends.back();
  std::uint64_t bytes = 0;
  for (; rows > 0; --rows) {
    for (std::size_t i = 0; i < type.dimensions; ++i) store.extents.push_back(in.count());
    const std::int64_t elements = element_count(store.extents_of(store.size())).value_or(-1);
    in.require(elements >= 0, "a row has too many elements");
    bytes += static_cast<std::uint64_t>(elements) * size_of(type.dtype);
    in.require(bytes <= most, "its rows are longer than the message");
    store.ends.push_back(start + static_cast<std::size_t>(bytes));
  }
  return static_cast<std::size_t>(bytes);
}

void RowSlices::add(const Rows& rows, std::int64_t first, std::int64_t count) {
  if (count == 0) return;
  if (!slices_.empty() && slices_.back().rows == &rows) {
    Slice& last = slices_.back();
    const std::int64_t start = slices_.size() > 1 ? slices_[slices_.size() - 2].end : 0;
    if (last.first + (last.end - start) == first) {
      last.end += count;
      return;
    }
  }
  slices_.push_back({&rows, first, size() + count});
}

void RowSlices::add_row_of(const RowSlices& other, std::int64_t index) {
  const auto slice = std::ranges::upper_bound(other.slices_, index, {}, &Slice::end);
  const std::int64_t start = slice == other.slices_.begin() ? 0 : std::prev(slice)->end;
  add(*slice->rows, slice->first + (index - start), 1);
}

RowSlices RowSlices::column(const Schema& schema, std::size_t index) const {
  const Schema::Column& wanted = schema.columns[index];
  RowSlices inner = *this;
  for (Slice& slice : inner.slices_)
    slice.rows = &find_column(RowStore::of(*slice.rows).columns, wanted, index)->rows;
  return inner;
}

Rows RowSlices::copy_plain(const Schema& schema) const {
  std::size_t bytes = 0;
  for_each([&](const Rows& rows, std::int64_t first, std::int64_t count) {
    bytes += RowStore::of(rows).bytes_of(first, count).size();
  });
  Rows all = empty_rows(schema);
  RowStore& store = RowStore::to_change(all);
  store.owned.expect(bytes);
  store.ends.reserve(static_cast<std::size_t>(size()));
  for_each([&](const Rows& rows, std::int64_t first, std::int64_t count) {
    if (rows.type() == schema.type) {
      store.append(RowStore::of(rows), first, count);
      return;
    }
    for (std::int64_t row = first; row < first + count; ++row)
      append_object(store, rows.object(row));
  });
  return all;
}

Rows RowSlices::copy(const std::optional<Schema>& schema) const {
  if (!schema) return {};
  Rows all = schema->columns.empty() ? copy_plain(*schema) : empty_rows(*schema);
  RowStore& store = RowStore::to_change(all);
  if (schema->type.form == Form::objects) narrow_objects(store);
  for (const auto& [name, key, inner] : schema->columns)
    store.columns.push_back({name, column(*schema, store.columns.size()).copy(inner), key});
  return all;
}

void RowSlices::write_body(Rope& out, const Schema& schema) const {
  for (std::size_t index = 0; index < schema.columns.size(); ++index)
    column(schema, index).write_body(out, schema.columns[index].schema);
  if (!schema.columns.empty()) return;

  const auto has_the_type = [&](const Slice& slice) { return slice.rows->type() == schema.type; };
  if (!std::ranges::all_of(slices_, has_the_type)) {
    const Rows objects = copy_plain(schema);
    const RowStore& store = RowStore::of(objects);
    for (const std::int64_t extent : store.extents) out.copied().count(extent);
    out.copied().raw(store.bytes_of(0, store.size()));
    return;
  }
  for_each([&](const Rows& rows, std::int64_t first, std::int64_t count) {
    for (const std::int64_t extent : RowStore::of(rows).extents_of(first, count))
      out.copied().count(extent);
  });
  for_each([&](const Rows& rows, std::int64_t first, std::int64_t count) {
    out.borrow(RowStore::of(rows).bytes_of(first, count));
  });
}

void write_rows(Rope& out, const Rows& rows) {
  const RowsSummary summary{schema_of(rows), rows.size()};
  summary.write(out.copied());
  if (summary.schema) RowSlices(rows).write_body(out, *summary.schema);
}

Rows borrow_rows(Reader& in, const RowsSummary& summary) {
  return summary.schema ? borrow_body(in, *summary.schema, summary.size) : Rows();
}

}  // namespace rankwise::detail
