#include <array>
#include <map>

#include "rankwise/base/limits.hpp"
#include "rankwise/statistics/average_parameter.hpp"
#include "rankwise/statistics/margins.hpp"

namespace rankwise::detail {
namespace {

// Each sample has a yes or a no for every class. No score needs the true negatives, which are most
// of the elements, so they are left out.
class Multilabel final : public Statistic {
 public:
  explicit Multilabel(std::span<const double> parameters)
      : classes_(static_cast<std::int64_t>(parameters[0])),
        average_(average_numbered(parameters[1])) {}

  const Term* invalid_label(const Term& prediction, const Term& label) const override {
    if (!class_of(label, 2)) return &label;
    return class_of(prediction, 2) ? nullptr : &prediction;
  }
  void add(const Elements& elements) override {
    has_elements_ = has_elements_ || elements.count > 0;
    for (std::size_t i = 0; i < elements.values.size(); ++i) {
      const std::int64_t outcome = (elements.partners[i].is_zero() ? 0 : labelled) +
                                   (elements.values[i].is_zero() ? 0 : predicted);
      if (outcome != 0) cells_[{elements.positions[i] % classes_, outcome}].add(elements.weight(i));
    }
  }
  void clear() override {
    cells_.clear();
    has_elements_ = false;
  }
  void write(Writer& out) const override { write_cells(out, cells_); }
  void merge(const Statistic& other) override {
    const Multilabel& theirs = same_kind(this, other);
    has_elements_ = has_elements_ || theirs.has_elements_;
    for (const auto& [cell, weight] : theirs.cells_) cells_[cell].add(weight);
  }
  void merge(Reader& in, std::int64_t count) override {
    has_elements_ = has_elements_ || count > 0;
    std::size_t left = in.list_length();
    in.require(std::cmp_less_equal(left, count), "a confusion matrix does not fit its count");
    for (; left > 0; --left) {
      const std::int64_t number = in.count(classes_ - 1);
      const std::int64_t outcome = in.count(labelled + predicted);
      in.require(outcome != 0, "a number is out of range");
      in.require(std::is_gt(cells_[{number, outcome}].merge(in)),
                 "a cell's weight is not above zero");
    }
  }

  std::optional<Term> value(std::int64_t /*count*/) const override { return std::nullopt; }
  Details details() const override {
    if (!has_elements_) return {};
    MarginsByClass by_class;
    for (const auto& [cell, weight] : cells_) {
      const auto [number, outcome] = cell;
      Margins& margins = by_class[number];
      if (outcome != predicted) margins.labelled.add(weight);
      if (outcome != labelled) margins.predicted.add(weight);
      if (outcome == labelled + predicted) margins.correct.add(weight);
    }
    ConfusionTable table;
    table.classes = classes_;
    return classification_details(std::move(table), by_class, average_);
  }

 private:
  // An outcome is the sum of those that hold.
  static constexpr std::int64_t predicted = 1;
  static constexpr std::int64_t labelled = 2;

  std::int64_t classes_;
  std::optional<Average> average_;
  bool has_elements_ = false;
  WeightsByCell cells_;  // By class and outcome.
};

constexpr std::array multilabel_parameters{Parameter{"classes", 1, limits::classes, /*whole=*/true},
                                           average_parameter(std::nullopt, Average::weighted)};

}  // namespace

constexpr KindFacts multilabel_facts{"a multi-label classification", ResultType::float64,
                                     make_statistic<Multilabel>, multilabel_parameters,
                                     Needs::positions};

}  // namespace rankwise::detail
