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

/// Which samples of the dataset an evaluation saw, dropped as repeats, or lacks.
struct Coverage {
  /// How many different ids were seen.
  std::int64_t samples = 0;
  /// How many rows were dropped, as filler or as later copies.
  std::int64_t repeats = 0;
  /// The ids that no rank saw, or that have fewer rows than EvaluationOptions::parts demands.
  Indices missing;
  /// Whether every sample was recorded. It is unset if no gap was found, but the evaluation has
  /// neither a size nor a plan to check against.
  std::optional<bool> complete;
  /// The ids of batches that were started but recorded nothing, or were rolled back. These samples
  /// do not count.
  Indices unrecorded{};

  /// Supports structured bindings, which take the first four members however many are added.
  template <std::size_t Index>
  friend auto& get(Coverage& self) {
    return std::get<Index>(std::tie(self.samples, self.repeats, self.missing, self.complete));
  }
  /// Supports structured bindings of a const Coverage.
  template <std::size_t Index>
  friend const auto& get(const Coverage& self) {
    return std::get<Index>(std::tie(self.samples, self.repeats, self.missing, self.complete));
  }
  /// Supports structured bindings of a temporary Coverage.
  template <std::size_t Index>
  friend auto&& get(Coverage&& self) {
    return std::move(get<Index>(self));
  }
};

/// A read-only mapping from names to collected rows, sorted by name.
class Fields {
 public:
  /// The map that holds the fields.
  using Map = std::map<std::string, Rows, std::less<>>;

  /// No fields.
  Fields() = default;
  /// Takes over the fields of a map.
  explicit Fields(Map fields) : fields_(std::move(fields)) {}

  /// The rows collected under `name`. Throws unknown_name if no rank collected that field.
  const Rows& operator[](std::string_view name) const&;
  /// A copy of the rows collected under `name`, from a temporary.
  Rows operator[](std::string_view name) const&& { return (*this)[name]; }
  /// Whether there is a field with this name.
  bool contains(std::string_view name) const { return fields_.contains(name); }
  /// The number of fields.
  std::size_t size() const { return fields_.size(); }
  /// Whether there are no fields.
  bool empty() const { return fields_.empty(); }
  /// Iterates over the fields by name: `for (const auto& [name, rows] : result.rows)`.
  auto begin() const { return fields_.begin(); }
  /// The end of the fields.
  auto end() const { return fields_.end(); }

 private:
  Map fields_;
};

/// The rows that one flush hands to the sink, sorted by id and then by part.
struct Chunk {
  /// Each row's sample id.
  Indices ids;
  /// Each row's part within its sample.
  Indices parts;
  /// The collected fields, each with an entry for each row.
  Fields rows;
};

/// The result of Evaluation::finish. Its rows are sorted by id and then by part, without filler.
struct EvaluationResult {
  /// The metrics of the whole pass.
  Report metrics;
  /// Each row's sample id.
  Indices ids;
  /// Each row's part within its sample.
  Indices parts;
  /// The collected fields, each with an entry for each row. It is empty if the rows went to a sink,
  /// or to a root that is another rank.
  Fields rows;
  /// Which samples were seen, repeated or missing.
  Coverage coverage;
};

}  // namespace rankwise

template <>
struct std::tuple_size<rankwise::Coverage> : std::integral_constant<std::size_t, 4> {};
template <std::size_t Index>
struct std::tuple_element<Index, rankwise::Coverage>
    : std::tuple_element<
          Index, std::tuple<std::int64_t, std::int64_t, rankwise::Indices, std::optional<bool>>> {};
