// Rows of every form, between JSON and rankwise's types.
#include "rankwise/conformance/values.hpp"

namespace rankwise::conformance {
namespace {

using Form = RowType::Form;
using Key = Rows::Column::Key;

Object parse_object(const Node& node);

Object::List parse_objects(const Node& list) {
  Object::List objects;
  for (const Node& item : list.items()) objects.push_back(parse_object(item));
  return objects;
}

Object parse_object(const Node& node) {
  const Json& json = node.json();
  if (json.is_null()) return {};
  if (json.is_boolean()) return {node.flag()};
  if (json.is_number_integer()) return {node.integer()};
  if (json.is_number()) return {parse_real(node)};
  if (json.is_string()) return {node.text()};
  if (json.is_array()) return {parse_objects(node)};
  if (json.size() != 1) node.reject("an object has one key, which is its kind");
  if (const std::optional<Node> digits = node.find("integer"))
    return {Object::BigInteger{digits->text()}};
  if (const std::optional<Node> bytes = node.find("bytes")) return {bytes->bytes()};
  if (const std::optional<Node> array = node.find("array"))
    return {Object::Array(parse_array(*array))};
  if (const std::optional<Node> items = node.find("tuple"))
    return {Object::Tuple{parse_objects(*items)}};
  if (const std::optional<Node> items = node.find("named_tuple"))
    return {Object::NamedTuple{parse_objects(*items)}};
  if (const std::optional<Node> items = node.find("named_dict"))
    return {Object::NamedDict{parse_objects(*items)}};
  return {Object::Dict{parse_objects(node["dict"])}};
}

std::vector<Rows::Column> parse_columns(const Node& list, Key key) {
  std::vector<Rows::Column> columns;
  for (const Node& item : list.items()) {
    if (key == Key::position) {
      columns.push_back({std::to_string(columns.size()), parse_rows(item), Key::position});
      continue;
    }
    const std::vector<Node> pair = item.items();
    if (pair.size() != 2) item.reject("a column is a name and rows");
    const bool is_text = pair[0].json().is_string();
    columns.push_back({is_text ? pair[0].text() : std::to_string(pair[0].integer()),
                       parse_rows(pair[1]), is_text ? key : Key::integer});
  }
  return columns;
}

struct ObjectToJson {
  Json operator()(Object::None /*none*/) const { return nullptr; }
  Json operator()(const auto& plain) const { return plain; }
  Json operator()(const Object::BigInteger& big) const { return {{"integer", big.digits}}; }
  Json operator()(const Object::Bytes& bytes) const { return {{"bytes", to_hex(bytes)}}; }
  Json operator()(const Object::Array& array) const { return {{"array", to_json(array.values())}}; }
  Json operator()(const Object::Tuple& tuple) const { return {{"tuple", (*this)(tuple.items)}}; }
  Json operator()(const Object::Dict& dict) const { return {{"dict", (*this)(dict.items)}}; }
  Json operator()(const Object::NamedTuple& tuple) const {
    return {{"named_tuple", (*this)(tuple.items)}};
  }
  Json operator()(const Object::NamedDict& dict) const {
    return {{"named_dict", (*this)(dict.items)}};
  }
  Json operator()(const Object::List& items) const {
    Json json = Json::array();
    for (const Object& item : items) json.push_back(std::visit(*this, item.value));
    return json;
  }
};

Json records_to_json(const Rows& rows) {
  Json json;
  for (const auto& [name, inner, key] : rows.columns()) {
    if (key == Key::position) {
      json["tuple"].push_back(to_json(inner));
    } else if (key == Key::named_position || key == Key::attribute) {
      json[key == Key::attribute ? "named_dict" : "named_tuple"].push_back(
          Json::array({name, to_json(inner)}));
    } else {
      json["columns"].push_back(
          Json::array({key == Key::text ? Json(name) : Json::parse(name), to_json(inner)}));
    }
  }
  return json;
}

}  // namespace

Rows parse_rows(const Node& node) {
  if (!node.json().is_object() || node.find("data")) return parse_array(node);
  Rows rows;
  if (const std::optional<Node> texts = node.find("text")) {
    for (const Node& text : texts->items()) rows.push_back(text.text());
  } else if (const std::optional<Node> blobs = node.find("bytes")) {
    for (const Node& blob : blobs->items()) rows.push_back(blob.bytes());
  } else if (const std::optional<Node> objects = node.find("objects")) {
    for (const Object& object : parse_objects(*objects)) rows.push_object(object);
  } else if (const std::optional<Node> named = node.find("columns")) {
    rows = Rows::records(parse_columns(*named, Key::text));
  } else if (const std::optional<Node> placed = node.find("tuple")) {
    rows = Rows::records(parse_columns(*placed, Key::position));
  } else if (const std::optional<Node> items = node.find("named_tuple")) {
    rows = Rows::records(parse_columns(*items, Key::named_position));
  } else if (const std::optional<Node> attributes = node.find("named_dict")) {
    rows = Rows::records(parse_columns(*attributes, Key::attribute));
  } else {
    for (const Node& row : node["rows"].items()) rows.push_back(parse_row(row, node["dtype"]));
  }
  node.reject_other_keys();
  return rows;
}

Json to_json(const Rows& rows) {
  if (rows.empty()) return {{"rows", Json::array()}};
  const RowType type = rows.type().value_or(RowType());
  if (type.form == Form::records) return records_to_json(rows);
  Json json;
  for (std::int64_t row = 0; row < rows.size(); ++row) {
    if (type.form == Form::text) json["text"].push_back(rows.text(row));
    if (type.form == Form::bytes) json["bytes"].push_back(to_hex(rows.bytes(row)));
    if (type.form == Form::objects)
      json["objects"].push_back(std::visit(ObjectToJson(), rows.object(row).value));
    if (type.form == Form::numbers) json["rows"].push_back(to_json(rows[row])["data"]);
  }
  if (type.form == Form::numbers) json["dtype"] = to_string(type.dtype);
  return json;
}

}  // namespace rankwise::conformance
