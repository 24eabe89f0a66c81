#include "rankwise/conformance/values.hpp"

#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "rankwise/base/text.hpp"
#include "rankwise/base/wire.hpp"
#include "rankwise/data/eigen.hpp"
#include "rankwise/statistics/confusion.hpp"

namespace rankwise::conformance {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr std::uint64_t the_nan = 0x7FF8000000000000;

// Calls visit(T{}) with the C++ type of the dtype.
void with_type(DType dtype, const auto& visit) {
  const auto each = [&]<class... T>(T... /*types*/) {
    ((detail::DTypeOf<T>::value == dtype ? visit(T{}) : void()), ...);
  };
  each(bool{}, std::int8_t{}, std::int16_t{}, std::int32_t{}, std::int64_t{}, std::uint8_t{},
       std::uint16_t{}, std::uint32_t{}, std::uint64_t{}, Eigen::half{}, Eigen::bfloat16{}, float{},
       double{});
}

DType parse_dtype(const Node& node) {
  for (int number = 0; number <= static_cast<int>(DType::float64); ++number) {
    if (to_string(static_cast<DType>(number)) == node.text()) return static_cast<DType>(number);
  }
  node.reject("there is no dtype " + show(node.json()));
}

template <class T>
T parse_element(const Node& node) {
  if constexpr (std::same_as<T, bool>) {
    return node.flag();
  } else if constexpr (std::integral<T>) {
    const Json& json = node.json();
    const bool fits = json.is_number_unsigned() ? std::in_range<T>(json.get<std::uint64_t>())
                                                : std::in_range<T>(node.integer());
    if (!fits) node.reject(show(json) + " does not fit its dtype");
    return json.get<T>();
  } else {
    const double real = parse_real(node);
    const auto element = static_cast<T>(real);
    if (static_cast<double>(element) != real && !std::isnan(real))
      node.reject(show(node.json()) + " is not exact in its dtype");
    return element;
  }
}

// Nested lists, as a shape and their innermost items.
struct Nested {
  Shape shape;
  std::vector<Node> leaves;

  explicit Nested(const Node& node) : leaves{node} {
    while (!leaves.empty() && leaves.front().json().is_array()) {
      const std::size_t extent = leaves.front().json().size();
      std::vector<Node> next;
      for (const Node& list : leaves) {
        const std::vector<Node> items = list.items();
        if (items.size() != extent)
          list.reject("its length differs from that of the list before it");
        next.insert(next.end(), items.begin(), items.end());
      }
      shape.push_back(static_cast<std::int64_t>(extent));
      leaves = std::move(next);
    }
  }

  DType natural_dtype() const {
    if (!leaves.empty() && leaves.front().json().is_boolean()) return DType::boolean;
    const auto is_integer = [](const Node& leaf) { return leaf.json().is_number_integer(); };
    return std::ranges::all_of(leaves, is_integer) ? DType::int64 : DType::float64;
  }

  View view(DType dtype) const {
    const auto memory = std::make_shared<detail::Bytes>(leaves.size() * size_of(dtype));
    with_type(dtype, [&]<class T>(T /*type*/) {
      for (std::size_t i = 0; i < leaves.size(); ++i) {
        const T element = parse_element<T>(leaves[i]);
        std::memcpy(memory->data() + (i * sizeof element), &element, sizeof element);
      }
    });
    return View(memory->data(), dtype, shape, detail::row_major_strides(shape), memory);
  }
};

// A window onto `memory`, by the object's shape, strides and offset.
View parse_window(const Node& node, const View& memory) {
  constexpr int most = 1 << 17;
  Shape shape;
  Shape strides;
  for (const Node& extent : node["shape"].items()) shape.push_back(extent.integer(0, most));
  for (const Node& stride : node["strides"].items()) strides.push_back(stride.integer(-most, most));
  if (strides.size() != shape.size()) node.reject("shape and strides differ in length");
  const std::optional<Node> offset_node = node.find("offset");
  const std::int64_t offset = offset_node ? offset_node->integer(0, most) : 0;

  const std::int64_t count = detail::element_count(shape).value_or(most + 1);
  std::int64_t lowest = offset;
  std::int64_t highest = offset;
  for (std::size_t i = 0; i < shape.size(); ++i)
    (strides[i] < 0 ? lowest : highest) += (shape[i] - 1) * strides[i];
  if (count == 0 || count > most || lowest < 0 || highest >= memory.size()) {
    node.reject("the window is empty, too large, or reaches outside its data");
  }
  return View(memory.data() + (static_cast<std::size_t>(offset) * size_of(memory.dtype())),
              memory.dtype(), shape, strides, std::make_shared<View>(memory));
}

Json real_to_json(double real) {
  if (std::isfinite(real)) return real;
  if (std::isinf(real)) return real > 0 ? "inf" : "-inf";
  const auto bits = std::bit_cast<std::uint64_t>(real);
  return bits == the_nan ? "nan" : detail::concat("nan with the bits ", bits);
}

Json nested_lists(const View& array) {
  Json json = Json::array();
  if (!array.shape().empty()) {
    for (std::int64_t i = 0; i < array.shape()[0]; ++i) json.push_back(nested_lists(array[i]));
    return json;
  }
  with_type(array.dtype(), [&]<class T>(T element) {
    std::memcpy(static_cast<void*>(&element), array.data(), sizeof element);
    if constexpr (std::integral<T>) {
      json = element;
    } else {
      json = real_to_json(static_cast<double>(element));
    }
  });
  return json;
}

Json fields_to_json(const Fields& fields) {
  Json json = Json::object();
  for (const auto& [name, rows] : fields) json[name] = to_json(rows);
  return json;
}

Json confusion_to_json(const Confusion& confusion) {
  return {{"matrix", nested_lists(confusion.matrix())},
          {"precision", nested_lists(confusion.precision())},
          {"recall", nested_lists(confusion.recall())},
          {"f1", nested_lists(confusion.f1())}};
}

}  // namespace

double parse_real(const Node& node) {
  if (node.json().is_number()) return node.json().get<double>();
  if (node.json() == "nan") return std::bit_cast<double>(the_nan);
  if (node.json() == "inf") return infinity;
  if (node.json() == "-inf") return -infinity;
  node.reject(R"(expected a number, "nan", "inf" or "-inf", found )" + show(node.json()));
}

std::vector<std::string> parse_texts(const Node& node) {
  std::vector<std::string> texts;
  for (const Node& text : node["text"].items()) texts.push_back(text.text());
  node.reject_other_keys();
  return texts;
}

Keys parse_keys(const Node& node) {
  if (node.json().is_string()) return node.text();
  if (node.json().contains("text")) return parse_texts(node);
  return parse_array(node);
}

View parse_array(const Node& node) {
  if (!node.json().is_object()) {
    const Nested nested(node);
    return nested.view(nested.natural_dtype());
  }
  const View data = Nested(node["data"]).view(parse_dtype(node["dtype"]));
  View array = node.find("shape") ? parse_window(node, data) : data;
  node.reject_other_keys();
  return array;
}

std::optional<View> parse_array(const Node& object, const std::string& key) {
  const std::optional<Node> node = object.find(key);
  return node ? std::optional<View>(parse_array(*node)) : std::nullopt;
}

View parse_row(const Node& row, const Node& dtype) { return Nested(row).view(parse_dtype(dtype)); }

std::string to_hex(std::span<const std::byte> bytes) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string hex;
  for (const std::byte byte : bytes) {
    hex += digits[std::to_integer<std::size_t>(byte >> 4)];
    hex += digits[std::to_integer<std::size_t>(byte) % 16];
  }
  return hex;
}

Json to_json(const View& array) {
  return {{"dtype", to_string(array.dtype())}, {"data", nested_lists(array)}};
}

Json to_json(const Indices& ids) {
  if (!ids.is_text()) return ids.to_vector();
  Json json = Json::array();
  for (std::int64_t index = 0; index < ids.size(); ++index) json.push_back(ids.text(index));
  return json;
}

Json to_json(const Padded& padded) {
  return {{"values", to_json(padded.values)},
          {"mask", to_json(padded.mask)},
          {"lengths", to_json(padded.lengths)}};
}

Json to_json(const Chunk& chunk) {
  return {{"ids", to_json(chunk.ids)},
          {"parts", chunk.parts.to_vector()},
          {"rows", fields_to_json(chunk.rows)}};
}

Json to_json(const Plan& plan) {
  Json batches = Json::array();
  Json filler = Json::array();
  for (int rank = 0; rank < plan.world_size(); ++rank) {
    batches.push_back(plan.batches(rank));
    filler.push_back(Json::array());
    std::int64_t slot = 0;
    for (std::int64_t step = 0; step < plan.steps(rank); ++step) {
      for (std::int64_t index = 0; index < plan.batch_size(rank, step); ++index, ++slot) {
        if (plan.slot(rank, step, index).filler) filler.back().push_back(slot);
      }
    }
  }
  return {{"batches", batches}, {"filler", filler}};
}

Json to_json(const Report& report, const std::set<std::string>& names) {
  Json json = Json::object();
  for (const auto& [name, value] : report) {
    json[name] = {{"count", report.count(name)}};
    if (value.is_integer()) {
      json[name]["int64"] = value.integer();
    } else {
      json[name]["float64"] = real_to_json(value);
    }
  }
  for (const std::string& name : report.array_names()) {
    const View array = report.array(name);
    json[name]["count"] = report.count(name);
    json[name]["array"] = to_json(View(array.data(), array.dtype(), {array.size()}));
    json[name]["array"]["shape"] = std::vector(array.shape().begin(), array.shape().end());
  }
  for (const std::string& name : names) {
    if (report.skipped(name) > 0) json[name]["skipped"] = report.skipped(name);
    if (!report.keys(name).empty()) json[name]["keys"] = report.keys(name);
    if (!report.contains(name) && report.contains(name + "/accuracy"))
      json[name]["confusion"] = confusion_to_json(report.confusion(name));
  }
  return json;
}

Json to_json(const EvaluationResult& result, const std::set<std::string>& names) {
  const Coverage& coverage = result.coverage;
  Json json{{"metrics", to_json(result.metrics, names)},
            {"ids", to_json(result.ids)},
            {"parts", result.parts.to_vector()},
            {"rows", fields_to_json(result.rows)},
            {"samples", coverage.samples},
            {"repeats", coverage.repeats},
            {"missing", to_json(coverage.missing)},
            {"complete", coverage.complete ? Json(*coverage.complete) : Json()}};
  if (!coverage.unrecorded.empty()) json["unrecorded"] = to_json(coverage.unrecorded);
  return json;
}

}  // namespace rankwise::conformance
