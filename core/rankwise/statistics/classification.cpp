#include <array>
#include <map>

#include "rankwise/base/error.hpp"
#include "rankwise/base/limits.hpp"
#include "rankwise/base/text.hpp"
#include "rankwise/numeric/fixed_point.hpp"
#include "rankwise/statistics/confusion_table.hpp"
#include "rankwise/statistics/statistic.hpp"

namespace rankwise {
namespace detail {

namespace {

double quotient_or_zero(const FixedPoint& above, const FixedPoint& below) {
  return below.is_positive() ? to_double(above.divided_by(below)) : 0;
}

FixedPoint operator+(FixedPoint left, const FixedPoint& right) {
  left.add(right);
  return left;
}

// The weights of one class's samples.
struct Margins {
  FixedPoint correct;
  FixedPoint labelled;
  FixedPoint predicted;
};

class Classification final : public Statistic {
 public:
  explicit Classification(double classes) : classes_(static_cast<std::int64_t>(classes)) {}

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
  void clear() override { cells_.clear(); }
  void write(Writer& out) const override {
    out.varint(cells_.size());
    for (const auto& [cell, weight] : cells_) {
      out.count(cell.first);
      out.count(cell.second);
      weight.write(out);
    }
  }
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
    const auto result = std::make_shared<const ConfusionTable>(table());
    return {{{"accuracy", result->micro.f1},
             {"precision_macro", result->macro.precision},
             {"recall_macro", result->macro.recall},
             {"f1_macro", result->macro.f1},
             {"precision_weighted", result->weighted.precision},
             {"recall_weighted", result->weighted.recall},
             {"f1_weighted", result->weighted.f1}},
            std::make_shared<const Confusion>(result)};
  }

 private:
  using Scores = ClassScores;

  static Scores scores_of(const Margins& margins) {
    return {.precision = quotient_or_zero(margins.correct, margins.predicted),
            .recall = quotient_or_zero(margins.correct, margins.labelled),
            .f1 = quotient_or_zero(margins.correct + margins.correct,
                                   margins.labelled + margins.predicted),
            .support = to_double(margins.labelled.value())};
  }

  // The exact weighted mean of the classes' rounded scores.
  static Scores average(const std::map<std::int64_t, Scores>& by_class, const auto& weight_of) {
    Scores mean;
    for (const auto score : std::array{&Scores::precision, &Scores::recall, &Scores::f1}) {
      FixedPoint sum;
      FixedPoint weight;
      for (const auto& [number, scores] : by_class) {
        sum.add_product(FixedPoint(term_of_double(scores.*score)), weight_of(number));
        weight.add(weight_of(number));
      }
      mean.*score = quotient_or_zero(sum, weight);
    }
    return mean;
  }

  ConfusionTable table() const {
    ConfusionTable result;
    result.classes = classes_;
    std::map<std::int64_t, Margins> by_class;
    Margins all;
    for (const auto& [cell, weight] : cells_) {
      const auto [label, prediction] = cell;
      result.cells.emplace(cell, to_double(weight.value()));
      for (Margins* margins : {&by_class[label], &all}) {
        margins->labelled.add(weight);
        if (label == prediction) margins->correct.add(weight);
      }
      by_class[prediction].predicted.add(weight);
    }
    all.predicted = all.labelled;
    for (const auto& [number, margins] : by_class) result.occurring[number] = scores_of(margins);
    result.micro = scores_of(all);
    result.macro = average(result.occurring, [](std::int64_t) { return FixedPoint(term_one); });
    result.weighted =
        average(result.occurring, [&](std::int64_t number) { return by_class[number].labelled; });
    return result;
  }

  std::int64_t classes_;
  std::map<std::pair<std::int64_t, std::int64_t>, FixedPoint> cells_;  // By label and prediction.
};

}  // namespace

constexpr KindFacts classify_facts{"a classification", ResultType::float64,
                                   make_statistic<Classification>,
                                   Parameter{"classes", 1, limits::classes, /*whole=*/true}};

}  // namespace detail

std::int64_t Confusion::classes() const { return table_->classes; }

std::int64_t Confusion::dense_classes() const {
  if (classes() <= limits::dense_classes) return classes();
  throw InputError(ErrorCode::limit_exceeded,
                   detail::concat("A matrix of ", classes(), " classes is past the limit of ",
                                  limits::dense_classes, ". Read the scores by class instead."));
}

void Confusion::fill_matrix(double* zeros, std::int64_t row_stride,
                            std::int64_t column_stride) const {
  for (const auto& [cell, weight] : table_->cells)
    zeros[(cell.first * row_stride) + (cell.second * column_stride)] = weight;
}

void Confusion::fill_by_class(double* zeros, double Scores::* score) const {
  for (const auto& [number, scores] : table_->occurring) zeros[number] = scores.*score;
}

const Confusion::Scores& Confusion::averaged(Average average) const {
  if (average == Average::micro) return table_->micro;
  return average == Average::macro ? table_->macro : table_->weighted;
}

}  // namespace rankwise
