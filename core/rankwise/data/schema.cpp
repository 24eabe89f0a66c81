#include "rankwise/data/schema.hpp"

#include <algorithm>
#include <utility>

#include "rankwise/base/error.hpp"
#include "rankwise/base/text.hpp"
#include "rankwise/data/row_store.hpp"

namespace rankwise::detail {
namespace {

using Form = RowType::Form;
using Key = Rows::Column::Key;

// On the wire it follows the forms, and stands for numbers that are tensors.
constexpr int tensors_form = 5;

void write_array_type(Writer& out, const RowType& type) {
  out.count(static_cast<int>(type.dtype));
  out.varint(type.dimensions);
}

void write_schema(Writer& out, const Schema& schema) {
  out.count(schema.tensors ? tensors_form : static_cast<int>(schema.type.form));
  if (schema.type.form == Form::numbers) write_array_type(out, schema.type);
  if (schema.type.form == Form::objects) out.flag(schema.arrays.has_value());
  if (schema.arrays) write_array_type(out, *schema.arrays);
  if (schema.type.form == Form::records) out.varint(schema.columns.size());
  for (const Schema::Column& column : schema.columns) {
    out.count(static_cast<int>(column.key));
    out.text(column.name);
    write_schema(out, column.schema);
  }
}

void check_names(const Reader& in, const Schema& schema) {
  std::vector<std::pair<Key, std::string_view>> names;
  names.reserve(schema.columns.size());
  for (const Schema::Column& column : schema.columns) names.emplace_back(column.key, column.name);
  const std::string problem = problem_with_names(std::move(names));
  in.require(problem.empty(), problem);
}

Schema read_schema(Reader& in, std::size_t depth) {
  const std::int64_t form = in.count(tensors_form);
  Schema schema{{form == tensors_form ? Form::numbers : static_cast<Form>(form)},
                form == tensors_form};
  if (schema.type.form == Form::numbers) schema.type = read_array_type(in);
  if (schema.type.form == Form::objects && in.flag()) schema.arrays = read_array_type(in);
  if (schema.type.form != Form::records) return schema;
  in.require(depth < limits::depth, "its records nest too deeply");
  for (std::size_t left = in.list_length(); left > 0; --left) {
    const auto key = static_cast<Key>(in.count(static_cast<int>(Key::attribute)));
    schema.columns.push_back({std::string(text_of(in.blob())), key, read_schema(in, depth + 1)});
  }
  check_names(in, schema);
  return schema;
}

std::optional<RowType> arrays_in(const Schema& schema) {
  return schema.arrays ? schema.arrays : binding_type(schema.type, schema.tensors);
}

// Makes `schema` hold the rows of `other` too, or returns false and leaves it half changed.
bool widen(Schema& schema, const Schema& other) {
  if (schema.columns.size() != other.columns.size()) return false;
  if (schema.type.form == Form::objects || other.type.form == Form::objects) {
    const std::optional<RowType> mine = arrays_in(schema);
    const std::optional<RowType> theirs = arrays_in(other);
    schema = Schema({Form::objects}, false, mine ? mine : theirs);
    return !mine || !theirs || mine == theirs;
  }
  if (!schema.columns.empty() && !is_named(schema.columns.front().key) &&
      is_named(other.columns.front().key)) {
    // The named columns give the keys and the order, since Python reads them by position too.
    const Schema unnamed = std::exchange(schema, other);
    return widen(schema, unnamed);
  }
  schema.tensors = schema.tensors || other.tensors;
  std::size_t place = 0;
  for (Schema::Column& column : schema.columns) {
    const Schema::Column* const theirs = find_column(other.columns, column, place++);
    if (theirs == nullptr || !widen(column.schema, theirs->schema)) return false;
  }
  return schema.type == other.type;
}

}  // namespace

Schema::Schema(RowType of_rows, bool are_tensors, std::optional<RowType> of_arrays)
    : type(of_rows), tensors(are_tensors), arrays(of_arrays) {}

std::optional<RowType> binding_type(const RowType& type, bool tensors) {
  const bool binds = type.form == Form::numbers && (tensors || type.dimensions > 0);
  return binds ? std::optional(type) : std::nullopt;
}

RowType read_array_type(Reader& in) {
  return {.dtype = static_cast<DType>(in.count(static_cast<int>(DType::float64))),
          .dimensions = static_cast<std::size_t>(in.count(limits::dimensions))};
}

std::optional<Schema> schema_of(const Rows& rows) {
  const RowStore& store = RowStore::of(rows);
  if (!store.type) return std::nullopt;
  Schema schema{*store.type, store.tensors, store.arrays};
  for (const Rows::Column& column : store.columns) {
    schema.columns.push_back(
        {column.name, column.key, schema_of(column.rows).value_or(Schema{{Form::objects}})});
  }
  return schema;
}

std::optional<Schema> common_schema(const Schema& left, const Schema& right) {
  Schema common = left;
  return widen(common, right) ? std::optional(std::move(common)) : std::nullopt;
}

std::string to_string(const Schema& schema) {
  if (schema.arrays) return concat(to_string(*schema.arrays), " among objects");
  if (schema.columns.empty()) return to_string(schema.type);
  std::string listed;
  for (const auto& [name, key, inner] : schema.columns) {
    if (!listed.empty()) listed += ", ";
    if (key != Key::position) listed += concat(key == Key::integer ? name : quote(name), ": ");
    listed += to_string(inner);
  }
  const bool is_tuple = is_placed(schema.columns.front().key);
  return concat(is_tuple ? "(" : "{", printable(listed, 1000), is_tuple ? ")" : "}");
}

void RowsSummary::write(Writer& out) const {
  out.flag(schema.has_value());
  if (!schema) return;
  write_schema(out, *schema);
  out.count(size);
}

RowsSummary RowsSummary::read(Reader& in) {
  if (!in.flag()) return {};
  return {read_schema(in, 0), in.count()};
}

std::optional<Schema> agree_on_schema(std::span<const HeldRows> held, std::string_view what) {
  std::optional<Schema> common;
  std::optional<Schema> of_empty_rows;
  bool agree = true;
  for (const auto& [rank, summary] : held) {
    const std::optional<Schema>& schema = summary->schema;
    if (!schema) continue;
    if (summary->size == 0) {
      if (!of_empty_rows) of_empty_rows = schema;
    } else if (!common) {
      common = schema;
    } else {
      agree = agree && widen(*common, *schema);
    }
  }
  if (agree) return common ? common : of_empty_rows;

  RankAnswers types;
  for (const auto& [rank, summary] : held) {
    const std::optional<Schema>& schema = summary->schema;
    if (schema && summary->size > 0) types.add(rank, to_string(*schema));
  }
  throw AgreedError(ErrorCode::type_conflict,
                    concat("The rows of ", what, " differ in type: ", types.summary(),
                           ". Convert them to one type on every rank."),
                    types.ranks());
}

}  // namespace rankwise::detail
