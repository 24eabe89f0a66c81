#include "rankwise/data/rows.hpp"

#include <algorithm>

#include "rankwise/base/error.hpp"
#include "rankwise/base/text.hpp"
#include "rankwise/data/elements.hpp"
#include "rankwise/data/object_wire.hpp"
#include "rankwise/data/row_store.hpp"

namespace rankwise {
namespace {

using detail::concat;
using detail::RowStore;
using Form = RowType::Form;

View view_of_bytes(std::span<const std::byte> bytes) {
  return View(bytes.data(), DType::uint8, {std::ssize(bytes)});
}

// The store to write one more row to. A list that is still empty takes the row's type.
RowStore& store_for(Rows& rows, const RowType& type) {
  const RowType held = rows.type().value_or(type);
  if (held != type && !rows.empty()) detail::raise_type_conflict(rows.size(), type, held);
  if (held != type) rows = Rows();
  RowStore& store = RowStore::to_change(rows);
  store.type = type;
  return store;
}

void append(Rows& rows, const RowType& type, const View& row) {
  RowStore& store = store_for(rows, type);
  store.write_elements(row);
  store.end_row(row.shape());
}

void check_index(const Rows& rows, std::int64_t index) {
  if (index >= 0 && index < rows.size()) return;
  throw InputError(ErrorCode::invalid_argument,
                   concat("There is no row ", index, " among ", detail::counted(rows.size(), "row"),
                          ". Use an index below size()."));
}

const RowStore& store_of_elements(const Rows& rows) {
  const RowStore& store = RowStore::of(rows);
  if (store.form() == Form::objects)
    throw InputError(ErrorCode::invalid_dtype, "The rows hold objects. Read them with object().");
  if (store.form() == Form::records)
    throw InputError(ErrorCode::invalid_dtype, "The rows hold records. Read them with column().");
  return store;
}

Object object_of_key(const Rows::Column& column) {
  return column.key == Rows::Column::Key::integer ? detail::integer_object(column.name)
                                                  : Object{column.name};
}

Object object_of_record(const RowStore& store, std::int64_t index) {
  using Key = Rows::Column::Key;
  const Key key = store.columns.front().key;
  Object::List items;
  for (const Rows::Column& column : store.columns) {
    if (key != Key::position) items.push_back(object_of_key(column));
    items.push_back(column.rows.object(index));
  }
  if (key == Key::position) return {Object::Tuple{std::move(items)}};
  if (key == Key::named_position) return {Object::NamedTuple{std::move(items)}};
  if (key == Key::attribute) return {Object::NamedDict{std::move(items)}};
  return {Object::Dict{std::move(items)}};
}

std::size_t depth_of(const std::vector<Rows::Column>& columns) {
  std::size_t depth = 0;
  for (const Rows::Column& column : columns)
    depth = std::max(depth, 1 + depth_of(RowStore::of(column.rows).columns));
  return depth;
}

}  // namespace

std::string to_string(const RowType& type) {
  switch (type.form) {
    case Form::text: return "text";
    case Form::bytes: return "bytes";
    case Form::objects: return "objects";
    case Form::records: return "records";
    case Form::numbers: break;
  }
  return type.dimensions == 0 ? concat(to_string(type.dtype), " scalars")
                              : concat(type.dimensions, "-d ", to_string(type.dtype), " arrays");
}

Rows Rows::records(std::vector<Column> columns) {
  std::vector<std::pair<Column::Key, std::string_view>> names;
  for (const Column& column : columns) {
    names.emplace_back(column.key, column.name);
    const Column& first = columns.front();
    if (column.rows.size() == first.rows.size()) continue;
    throw InputError(
        ErrorCode::invalid_shape,
        concat("The column ", detail::quote(first.name), " has ",
               detail::counted(first.rows.size(), "row"), ", but ", detail::quote(column.name),
               " has ", column.rows.size(), ". Give each column an entry for each row."));
  }
  if (const std::string problem = detail::problem_with_names(std::move(names)); !problem.empty()) {
    throw InputError(columns.empty() ? ErrorCode::invalid_argument : ErrorCode::invalid_name,
                     concat("Cannot make these rows: ", problem,
                            ". Give one or more columns, each with a name of its own."));
  }
  detail::check_depth(depth_of(columns));
  Rows rows;
  store_for(rows, {.form = Form::records}).columns = std::move(columns);
  return rows;
}

void Rows::push_back(const View& array) {
  append(*this, {.dtype = array.dtype(), .dimensions = array.shape().size()}, array);
}

void Rows::push_back(std::string_view text) {
  append(*this, {.form = Form::text}, view_of_bytes(detail::bytes_of(text)));
}

void Rows::push_back(std::span<const std::byte> bytes) {
  append(*this, {.form = Form::bytes}, view_of_bytes(bytes));
}

void Rows::push_object(const Object& object) {
  detail::append_object(store_for(*this, {.form = Form::objects}), object);
}

void Rows::split(const View& array) {
  if (array.shape().empty()) {
    push_back(array);
    return;
  }
  const std::int64_t count = array.shape()[0];
  const std::size_t size = detail::checked_byte_size(array, count);
  RowStore& store =
      store_for(*this, {.dtype = array.dtype(), .dimensions = array.shape().size() - 1});
  store.write_elements(array);
  store.ends.reserve(static_cast<std::size_t>(count));
  for (std::size_t row = 1; std::cmp_less_equal(row, count); ++row) {
    store.extents.insert(store.extents.end(), array.shape().begin() + 1, array.shape().end());
    store.ends.push_back(size / static_cast<std::size_t>(count) * row);
  }
}

void Rows::reserve_for(std::span<const View> arrays) {
  std::uint64_t bytes = 0;
  for (const View& array : arrays) {
    bytes += detail::checked_byte_size(array, static_cast<std::int64_t>(bytes));
  }
  RowStore::to_change(*this).owned.expect(static_cast<std::size_t>(bytes));
}

std::int64_t Rows::size() const { return RowStore::of(*this).size(); }
const std::optional<RowType>& Rows::type() const { return RowStore::of(*this).type; }
bool Rows::are_tensors() const { return RowStore::of(*this).tensors; }

void Rows::mark_as_tensors() {
  if (RowStore::of(*this).form() == Form::numbers) RowStore::to_change(*this).tensors = true;
}

View Rows::operator[](std::int64_t index) const& {
  const std::byte* const data = bytes(index).data();
  return View(data, type().value_or(RowType{}).dtype, Shape(store_->extents_of(index)));
}

std::string_view Rows::text(std::int64_t index) const& {
  if (const RowType held = type().value_or(RowType{.form = Form::text});
      held.form == Form::numbers || held.form == Form::bytes) {
    throw InputError(ErrorCode::invalid_dtype, concat("The rows hold ", to_string(held),
                                                      ", not text. Read them with [] or bytes()."));
  }
  return detail::text_of(bytes(index));
}

std::span<const std::byte> Rows::bytes(std::int64_t index) const& {
  check_index(*this, index);
  return store_of_elements(*this).bytes_of(index);
}

View Rows::operator[](std::int64_t index) const&& {
  const View row = (*this)[index];
  const auto copy = std::make_shared<detail::Bytes>(bytes(index).begin(), bytes(index).end());
  return View(copy->data(), row.dtype(), row.shape(), row.strides(), copy);
}

std::vector<std::byte> Rows::bytes(std::int64_t index) const&& {
  return {bytes(index).begin(), bytes(index).end()};
}

View Rows::elements() const {
  const detail::ByteSpan all = store_of_elements(*this).bytes_of(0, size());
  const DType dtype = type().value_or(RowType{}).dtype;
  return View(all.data(), dtype, {static_cast<std::int64_t>(all.size() / size_of(dtype))}, {1},
              store_);
}

Object Rows::object(std::int64_t index) const {
  check_index(*this, index);
  switch (store_->form()) {
    case Form::text: return {std::string(text(index))};
    case Form::bytes: return {Object::Bytes(bytes(index).begin(), bytes(index).end())};
    case Form::records: return object_of_record(*store_, index);
    case Form::objects: return detail::read_object({store_->bytes_of(index), 0}, store_);
    case Form::numbers: break;
  }
  const View row = (*this)[index];
  return {Object::Array(View(row.data(), row.dtype(), row.shape(), row.strides(), store_),
                        are_tensors())};
}

std::vector<Rows::Column> Rows::columns() const { return RowStore::of(*this).columns; }

const Rows& Rows::column(std::string_view name) const& {
  const std::vector<Column>& all = RowStore::of(*this).columns;
  if (const auto found = std::ranges::find(all, name, &Column::name); found != all.end())
    return found->rows;
  std::vector<std::pair<std::string_view, bool>> names;
  names.reserve(all.size());
  for (const Column& other : all) names.emplace_back(other.name, true);
  throw InputError(ErrorCode::unknown_name, concat("The rows have no column ", detail::quote(name),
                                                   ". They have ", detail::list_names(names), "."));
}

bool operator==(const Rows& left, const Rows& right) {
  if (left.empty() && right.empty()) return true;
  const RowStore& mine = RowStore::of(left);
  const RowStore& theirs = RowStore::of(right);
  if (mine.type != theirs.type || mine.size() != theirs.size() ||
      mine.columns.size() != theirs.columns.size())
    return false;
  if (mine.columns.empty()) {
    return mine.extents == theirs.extents &&
           std::ranges::equal(mine.bytes_of(0, mine.size()), theirs.bytes_of(0, mine.size()));
  }
  std::size_t place = 0;
  for (const Rows::Column& column : mine.columns) {
    const Rows::Column* const other = detail::find_column(theirs.columns, column, place++);
    if (other == nullptr || other->rows != column.rows) return false;
  }
  return true;
}

}  // namespace rankwise
