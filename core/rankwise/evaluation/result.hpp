#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>

#include "rankwise/data/indices.hpp"
#include "rankwise/data/rows.hpp"
#include "rankwise/metrics/report.hpp"

namespace rankwise {

struct Coverage {
  /// How many different ids were seen.
  std::int64_t samples = 0;
  /// How many rows were dropped, as filler or as later copies.
  std::int64_t repeats = 0;
  /// The ids that no rank saw, or that lack some of the parts that the evaluation demands.
  Indices missing;
  /// Unknown if nothing is seen to be lacking, but the evaluation has neither a size nor a plan.
  std::optional<bool> complete;
  /// The ids whose batch was started and then got nothing, or was rolled back. They do not count.
  Indices unrecorded{};

  /// A structured binding takes the first four members, and will do so however many are added.
  template <std::size_t Index>
  friend auto& get(Coverage& self) {
    return std::get<Index>(std::tie(self.samples, self.repeats, self.missing, self.complete));
  }
  template <std::size_t Index>
  friend const auto& get(const Coverage& self) {
    return std::get<Index>(std::tie(self.samples, self.repeats, self.missing, self.complete));
  }
  template <std::size_t Index>
  friend auto&& get(Coverage&& self) {
    return std::move(get<Index>(self));
  }
};

/// A read-only mapping from names to collected rows, sorted by name.
class Fields {
 public:
  using Map = std::map<std::string, Rows, std::less<>>;

  Fields() = default;
  explicit Fields(Map fields) : fields_(std::move(fields)) {}

  /// Raises unknown_name if no rank collected the field.
  const Rows& operator[](std::string_view name) const&;
  Rows operator[](std::string_view name) const&& { return (*this)[name]; }
  bool contains(std::string_view name) const { return fields_.contains(name); }
  std::size_t size() const { return fields_.size(); }
  bool empty() const { return fields_.empty(); }
  auto begin() const { return fields_.begin(); }
  auto end() const { return fields_.end(); }

 private:
  Map fields_;
};

/// The rows of one flush. All three have an entry for each row, by ascending id and then part.
struct Chunk {
  Indices ids;
  Indices parts;
  Fields rows;
};

/// `ids`, `parts` and each field have an entry for each kept row, by ascending id and then part.
/// There are no fields where the rows went to a sink, or to a root that is another rank.
struct EvaluationResult {
  Report metrics;
  Indices ids;
  Indices parts;
  Fields rows;
  Coverage coverage;
};

}  // namespace rankwise

template <>
struct std::tuple_size<rankwise::Coverage> : std::integral_constant<std::size_t, 4> {};
template <std::size_t Index>
struct std::tuple_element<Index, rankwise::Coverage>
    : std::tuple_element<
          Index, std::tuple<std::int64_t, std::int64_t, rankwise::Indices, std::optional<bool>>> {};
