#include <algorithm>
#include <array>
#include <map>

#include "rankwise/base/limits.hpp"
#include "rankwise/statistics/average_parameter.hpp"
#include "rankwise/statistics/margins.hpp"

namespace rankwise::detail {
namespace {

class Classification final : public Statistic {
 public:
  explicit Classification(std::span<const double> parameters)
      : classes_(static_cast<std::int64_t>(parameters[0])),
        average_(parameters.size() > 1 ? average_numbered(parameters[1]) : std::nullopt) {}

  const Term* invalid_label(const Term& prediction, const Term& label) const override {
    if (!class_of(label, classes_)) return &label;
    return class_of(prediction, classes_) ? nullptr : &prediction;
  }
  void add(const Elements& elements) override {
    for (std::size_t i = 0; i < elements.values.size(); ++i) {
      cells_[{to_int64(elements.partners[i]).value_or(0), to_int64(elements.values[i]).value_or(0)}]
          .add(elements.weight(i));
    }
  }
  // Counts the pairs in a dense matrix, and adds each cell once.
  std::int64_t add_whole(const Blocks& blocks) override {
    // With more cells than samples, few pairs would share one.
    if (only_sums_are_fast || blocks.weighted() || !fits_int64(blocks.values.dtype) ||
        !fits_int64(blocks.partners.dtype) ||
        std::cmp_greater(classes_ * classes_, blocks.values.size))
      return declined;
    PairCounts counts;
    if (!count_pairs(blocks, counts)) return declined;
    std::int64_t all = 0;
    auto next = cells_.begin();
    for (std::int64_t label = 0; label < classes_; ++label) {
      for (std::int64_t prediction = 0; prediction < classes_; ++prediction) {
        const std::int64_t count =
            counts[static_cast<std::size_t>((label * classes_) + prediction)];
        if (count == 0) continue;
        next = cells_.try_emplace(next, {label, prediction});
        (next++)->second.add(term_of_integer(count));
        all += count;
      }
    }
    return all;
  }
  void clear() override { cells_.clear(); }
  void write(Writer& out) const override { write_cells(out, cells_); }
  void merge(const Statistic& other) override {
    for (const auto& [cell, weight] : same_kind(this, other).cells_) cells_[cell].add(weight);
  }
  void merge(Reader& in, std::int64_t count) override {
    std::size_t left = in.list_length();
    in.require((left > 0) == (count > 0), "a confusion matrix does not fit its count");
    for (; left > 0; --left) {
      FixedPoint& weight = cells_[{in.count(classes_ - 1), in.count(classes_ - 1)}];
      in.require(std::is_gt(weight.merge(in)), "a cell's weight is not above zero");
    }
  }

  std::optional<Term> value(std::int64_t /*count*/) const override { return std::nullopt; }
  Details details() const override {
    if (cells_.empty()) return {};
    ConfusionTable table;
    table.classes = classes_;
    MarginsByClass by_class;
    for (const auto& [cell, weight] : cells_) {
      const auto [label, prediction] = cell;
      table.cells.emplace(cell, to_double(weight.value()));
      by_class[label].labelled.add(weight);
      by_class[prediction].predicted.add(weight);
      if (label == prediction) by_class[label].correct.add(weight);
    }
    return classification_details(std::move(table), by_class, average_);
  }

 private:
  using PairCounts = std::array<std::uint16_t, largest_block>;

  // By label and then by prediction. Returns false if a sample that counts has no class.
  bool count_pairs(const Blocks& blocks, PairCounts& counts) const {
    std::array<std::int64_t, largest_block> predictions;
    std::array<std::int64_t, largest_block> labels;
    widen_to_integers(blocks.values, predictions.data());
    widen_to_integers(blocks.partners, labels.data());
    const auto classes = static_cast<std::uint64_t>(classes_);
    std::fill_n(counts.begin(), classes * classes, 0);
    for (std::size_t i = 0; i < blocks.values.size; ++i) {
      if (!blocks.values.keeps(i) || labels[i] == blocks.ignored_label) continue;
      const auto label = static_cast<std::uint64_t>(labels[i]);
      const auto prediction = static_cast<std::uint64_t>(predictions[i]);
      if (label >= classes || prediction >= classes) return false;
      ++counts[static_cast<std::size_t>((label * classes) + prediction)];
    }
    return true;
  }

  std::int64_t classes_;
  std::optional<Average> average_;
  WeightsByCell cells_;  // By label and prediction.
};

constexpr std::array class_count{Parameter{"classes", 1, limits::classes, /*whole=*/true}};
constexpr std::array class_count_and_average{class_count[0],
                                             average_parameter(Average::micro, Average::binary)};

}  // namespace

constexpr KindFacts classify_facts{"a classification", ResultType::float64,
                                   make_statistic<Classification>, class_count};
constexpr KindFacts averaged_classify_facts{"a classification", ResultType::float64,
                                            make_statistic<Classification>,
                                            class_count_and_average};

}  // namespace rankwise::detail
