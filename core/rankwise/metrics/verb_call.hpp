#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <numeric>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "rankwise/data/elements.hpp"
#include "rankwise/metrics/recorder.hpp"
#include "rankwise/numeric/small_vector.hpp"
#include "rankwise/statistics/statistic.hpp"

namespace rankwise::detail {

/// What a metric is. Every recording under its name must have the same, on every rank.
struct Verb {
  Kind kind;
  /// As its KindFacts lists them. Those of a histogram are its edges.
  VerbParameters parameters{};
  bool keyed = false;
  /// The values' last dimensions, if each entry of those has a result of its own.
  std::vector<std::int64_t> shape{};

  /// 1 if it has no shape.
  std::size_t entries() const {
    // A shape has been checked, so its product fits.
    return static_cast<std::size_t>(
        std::reduce(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies()));
  }
  bool has_interval() const;
  /// Limited only where each key has an array in the report.
  std::size_t most_keys() const;

  friend bool operator==(const Verb&, const Verb&) = default;
};

/// Whether a verb may have this shape.
bool is_entry_shape(std::span<const std::int64_t> shape);

/// As in: a quantile (q 0.9) of shape [8] split by key.
std::string to_string(const Verb& verb);

/// What a rank without samples may give, whatever shape those of the others have.
inline bool is_empty_list(const View& array) {
  return array.shape().size() == 1 && array.size() == 0;
}

/// The arguments of one call of a verb.
struct VerbCall {
  Verb verb;
  std::string_view name;
  /// In the order of the functions below. Null stands for one that was not given.
  std::array<const View*, 5> inputs;
  Nan nan = Nan::propagate;
  std::optional<std::int64_t> shard{};
  std::optional<std::int64_t> ignored_label{};
  /// If the keys are text, keys() holds places among these.
  std::shared_ptr<const KeyTexts> key_texts{};
  /// The values are as record_partial_sums takes them.
  bool has_partial_sums = false;
  /// For a statistic that tells samples apart: the id of the one that all the values belong to.
  const std::string* sample = nullptr;
  /// If the verb takes one.
  std::optional<CallStep> step{};

  const View& values() const { return *inputs[0]; }
  const View* partners() const { return inputs[1]; }
  const View* mask() const { return inputs[2]; }
  const View* weight() const { return inputs[3]; }
  const View* keys() const { return inputs[4]; }
  /// The array with an element for each sample.
  const View& samples() const { return partners() != nullptr ? *partners() : values(); }

  /// An empty list of scores cannot tell how many a sample has, so it must not fix the verb.
  bool says_nothing() const {
    return values().size() == 0 && facts_of(verb.kind).depends_on_row_length;
  }

  /// The same call, on the copies that a backlog has kept.
  VerbCall with(std::string_view kept_name, std::span<const View* const> kept_inputs) const {
    VerbCall copy = *this;
    copy.name = kept_name;
    std::ranges::copy(kept_inputs, copy.inputs.begin());
    return copy;
  }

  /// Calls use() with the same call on cut(array), for each array that is no scalar.
  void use_cut(const auto& cut, const auto& use) const {
    std::array<std::optional<View>, 5> pieces;
    VerbCall piece = *this;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i] != nullptr && !inputs[i]->shape().empty())
        piece.inputs[i] = &pieces[i].emplace(cut(*inputs[i]));
    }
    use(piece);
  }
  void use_row(std::int64_t row, const auto& use) const {
    use_cut([row](const View& array) { return array[row]; }, use);
  }

  void use_rows(std::int64_t first, std::int64_t end, const auto& use) const {
    use_cut([=](const View& array) { return rows_between(array, first, end); }, use);
  }
  /// Calls use() with runs of rows that have at most `most` values. Longer rows come one at a time,
  /// as from use_row(). The values must have a dimension, and some elements.
  void use_pieces(std::int64_t most, const std::function<void(const VerbCall&)>& use) const;

  /// How the key of the first row is spelled.
  std::string key() const;
};

}  // namespace rankwise::detail
