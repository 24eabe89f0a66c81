#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "rankwise/metrics/recorder.hpp"
#include "rankwise/statistics/statistic.hpp"

namespace rankwise::detail {

/// What a metric is. Every recording under its name must have the same, on every rank.
struct Verb {
  Kind kind;
  double parameter = 0;
  bool keyed = false;

  friend bool operator==(const Verb&, const Verb&) = default;
};

/// As in: a quantile (q 0.9) split by key.
std::string to_string(const Verb& verb);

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

  const View& values() const { return *inputs[0]; }
  const View* partners() const { return inputs[1]; }
  const View* mask() const { return inputs[2]; }
  const View* weight() const { return inputs[3]; }
  const View* keys() const { return inputs[4]; }
  /// The array with an element for each sample.
  const View& samples() const { return partners() != nullptr ? *partners() : values(); }

  /// An empty list of scores cannot tell how many a sample has, so it must not fix the verb.
  bool says_nothing() const { return verb.kind == Kind::auroc && values().size() == 0; }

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

  /// How the key of a recording that has just one is spelled.
  std::string key() const;
};

}  // namespace rankwise::detail
