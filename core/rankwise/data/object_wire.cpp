#include "rankwise/data/object_wire.hpp"

#include <algorithm>
#include <charconv>
#include <cstring>

#include "rankwise/base/error.hpp"
#include "rankwise/base/text.hpp"
#include "rankwise/data/schema.hpp"

namespace rankwise::detail {
namespace {

// In the order of Object's alternatives.
enum class Tag : std::uint8_t {
  none,
  boolean,
  integer,
  big_integer,
  real,
  text,
  bytes,
  array,
  list,
  tuple,
  dict,
  named_tuple,
  named_dict
};
static_assert(std::variant_size_v<decltype(Object::value)> ==
              static_cast<std::size_t>(Tag::named_dict) + 1);

bool is_big_integer(std::string_view digits) {
  return is_integer_text(digits) &&
         std::holds_alternative<Object::BigInteger>(integer_object(digits).value);
}

bool has_names(const Object::List& items) {
  if (items.size() % 2 != 0) return false;
  std::vector<std::string_view> names;
  for (std::size_t i = 0; i < items.size(); i += 2) {
    const auto* const name = std::get_if<std::string>(&items[i].value);
    if (name == nullptr) return false;
    names.emplace_back(*name);
  }
  std::ranges::sort(names);
  return std::ranges::adjacent_find(names) == names.end();
}

struct ObjectWriter {
  RowStore& store;
  std::size_t depth = 0;

  void write(const Object& object) {
    store.owned.varint(object.value.index());
    std::visit(*this, object.value);
  }
  void operator()(Object::None /*none*/) {}
  void operator()(bool value) { store.owned.flag(value); }
  void operator()(std::int64_t value) { store.owned.integer(value); }
  void operator()(const Object::BigInteger& value) {
    if (!is_big_integer(value.digits)) {
      throw InputError(ErrorCode::invalid_argument,
                       concat("A BigInteger is ", quote(value.digits),
                              ". Give the digits of an integer that int64 cannot hold."));
    }
    store.owned.text(value.digits);
  }
  void operator()(double value) { store.owned.raw(std::as_bytes(std::span(&value, 1))); }
  void operator()(const std::string& text) { store.owned.text(text); }
  void operator()(const Object::Bytes& bytes) { store.owned.blob(bytes); }
  void operator()(const Object::Array& array) {
    store.owned.flag(array.is_tensor());
    store.owned.count(static_cast<int>(array.values().dtype()));
    store.owned.varint(array.values().shape().size());
    for (const std::int64_t extent : array.values().shape()) store.owned.count(extent);
    store.write_elements(array.values());
  }
  void operator()(const Object::List& items) {
    check_depth(++depth);
    store.owned.varint(items.size());
    for (const Object& item : items) write(item);
    --depth;
  }
  void operator()(const Object::Tuple& tuple) { (*this)(tuple.items); }
  void operator()(const Object::Dict& dict) {
    if (dict.items.size() % 2 != 0)
      throw InputError(ErrorCode::invalid_argument,
                       "A Dict ends in a key. Follow each key with its value.");
    (*this)(dict.items);
  }
  void operator()(const Object::NamedTuple& tuple) { write_named(tuple.items); }
  void operator()(const Object::NamedDict& dict) { write_named(dict.items); }

  void write_named(const Object::List& items) {
    if (!has_names(items)) {
      throw InputError(ErrorCode::invalid_argument,
                       "An item of a NamedTuple or a NamedDict has no name of its own. Put a "
                       "different string before each value.");
    }
    (*this)(items);
  }
};

// What the store's rows that are arrays have in common, once it has this row too.
std::optional<RowType> arrays_with(const RowStore& store, const Object& row) {
  const auto* const array = std::get_if<Object::Array>(&row.value);
  if (array == nullptr) return store.arrays;
  const View& values = array->values();
  const std::optional<RowType> type = binding_type(
      {.dtype = values.dtype(), .dimensions = values.shape().size()}, array->is_tensor());
  if (type && store.arrays && type != store.arrays)
    raise_type_conflict(store.size(), *type, *store.arrays);
  return type ? type : store.arrays;
}

Tag read_tag(Reader& in) { return static_cast<Tag>(in.count(static_cast<int>(Tag::named_dict))); }

// What a text, bytes or an array is as a row of its own type.
struct PlainRow {
  RowType type;
  bool is_tensor;
  Shape shape;
  ByteSpan elements;
};

PlainRow read_array(Reader& in) {
  const bool is_tensor = in.flag();
  PlainRow row{read_array_type(in), is_tensor, {}, {}};
  for (std::size_t i = 0; i < row.type.dimensions; ++i) row.shape.push_back(in.count());
  const std::int64_t elements = element_count(row.shape).value_or(-1);
  in.require(elements >= 0, "an array has too many elements");
  row.elements = in.raw(static_cast<std::uint64_t>(elements) * size_of(row.type.dtype));
  return row;
}

std::optional<PlainRow> read_plain_row(ByteSpan bytes) {
  Reader in(bytes, 0);
  const Tag tag = read_tag(in);
  if (tag == Tag::array) return read_array(in);
  if (tag != Tag::text && tag != Tag::bytes) return std::nullopt;
  const ByteSpan blob = in.blob();
  return PlainRow{{tag == Tag::text ? RowType::Form::text : RowType::Form::bytes},
                  false,
                  {std::ssize(blob)},
                  blob};
}

struct ObjectReader {
  Reader& in;
  const std::shared_ptr<const void>& owner;

  Object read(std::size_t depth) {
    const Tag tag = read_tag(in);
    if (tag < Tag::list) return read_leaf(tag);
    in.require(depth < limits::depth, "its containers nest too deeply");
    Object::List items;
    // No room is reserved, since each of a thousand nested lists could claim the whole message.
    for (std::size_t left = in.list_length(); left > 0; --left) items.push_back(read(depth + 1));
    if (tag == Tag::list) return {std::move(items)};
    if (tag == Tag::tuple) return {Object::Tuple{std::move(items)}};
    in.require(items.size() % 2 == 0, "a dict ends in a key");
    if (tag == Tag::dict) return {Object::Dict{std::move(items)}};
    in.require(has_names(items), "an item has no name of its own");
    if (tag == Tag::named_tuple) return {Object::NamedTuple{std::move(items)}};
    return {Object::NamedDict{std::move(items)}};
  }

  // Its views would otherwise take room on the stack at every level of read().
  [[gnu::noinline]] Object read_leaf(Tag tag) {
    switch (tag) {
      case Tag::boolean: return {in.flag()};
      case Tag::integer: return {in.integer()};
      case Tag::big_integer: {
        const std::string_view digits = in.text();
        in.require(is_big_integer(digits), "a big integer is none");
        return integer_object(digits);
      }
      case Tag::real: return {std::bit_cast<double>(word_of(in.raw(sizeof(double))))};
      case Tag::text: return {std::string(text_of(in.blob()))};
      case Tag::bytes: {
        const ByteSpan bytes = in.blob();
        return {Object::Bytes(bytes.begin(), bytes.end())};
      }
      case Tag::array: {
        const PlainRow row = read_array(in);
        return {Object::Array(View(row.elements.data(), row.type.dtype, row.shape,
                                   row_major_strides(row.shape), owner),
                              row.is_tensor)};
      }
      default: return {};
    }
  }
};

// Arrays that met tensors in a batch or on a rank have become tensors already, so all others must.
void spread_tensors(RowStore& store) {
  if (store.arrays.value_or(RowType{.dimensions = 0}).dimensions == 0) return;
  std::vector<std::size_t> flags;
  bool any_tensor = false;
  std::size_t start = 0;
  for (std::int64_t index = 0; index < store.size(); ++index) {
    const ByteSpan bytes = store.bytes_of(index);
    Reader in(bytes, 0);
    if (read_tag(in) == Tag::array) {
      const std::size_t flag = start + bytes.size() - in.rest().size();
      const PlainRow row = read_array(in);
      any_tensor = any_tensor || row.is_tensor;
      if (row.type.dimensions > 0) flags.push_back(flag);
    }
    start += bytes.size();
  }
  if (!any_tensor) return;
  for (const std::size_t flag : flags) *store.owned.at(flag) = std::byte{1};
}

}  // namespace

void check_depth(std::size_t depth) {
  if (depth <= limits::depth) return;
  throw InputError(ErrorCode::limit_exceeded,
                   concat("Containers nest more than ", limits::depth,
                          " deep. Flatten them, and check that none contains itself."));
}

Object integer_object(std::string_view digits) {
  std::int64_t number = 0;
  const char* const end = digits.data() + digits.size();
  if (std::from_chars(end - digits.size(), end, number).ec == std::errc()) return {number};
  return {Object::BigInteger{std::string(digits)}};
}

void append_object(RowStore& store, const Object& object) {
  const std::optional<RowType> arrays = arrays_with(store, object);
  const std::size_t start = store.owned.bytes().size();
  try {
    ObjectWriter{store}.write(object);
  } catch (...) {
    store.owned.resize(start);
    std::erase_if(store.arrivals,
                  [start](const RowStore::Arrival& arrival) { return arrival.offset >= start; });
    throw;
  }
  store.arrays = arrays;
  store.end_row(Shape{static_cast<std::int64_t>(store.owned.bytes().size() - start)});
}

Object read_object(Reader in, const std::shared_ptr<const void>& owner) {
  Object object = ObjectReader{in, owner}.read(0);
  in.require_end();
  return object;
}

void narrow_objects(RowStore& store) {
  spread_tensors(store);
  RowStore narrow;
  std::vector<ByteSpan> elements;
  for (std::int64_t index = 0; index < store.size(); ++index) {
    const std::optional<PlainRow> row = read_plain_row(store.bytes_of(index));
    if (!row || row->type != narrow.type.value_or(row->type)) return;
    narrow.type = row->type;
    narrow.tensors = narrow.tensors || row->is_tensor;
    narrow.extents.insert(narrow.extents.end(), row->shape.begin(), row->shape.end());
    elements.push_back(row->elements);
  }
  if (elements.empty()) return;

  // Each row only loses its heading, so all move down in place.
  std::size_t end = 0;
  for (const ByteSpan row : elements) {
    std::memmove(store.owned.at(end), row.data(), row.size());
    narrow.ends.push_back(end += row.size());
  }
  store.owned.resize(end);
  narrow.owned = std::move(store.owned);
  store = std::move(narrow);
}

}  // namespace rankwise::detail
