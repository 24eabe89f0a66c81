#include <array>

#include "rankwise/base/error.hpp"
#include "rankwise/base/limits.hpp"
#include "rankwise/base/text.hpp"
#include "rankwise/numeric/fixed_point.hpp"
#include "rankwise/statistics/confusion.hpp"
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

}  // namespace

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
    const auto result = std::make_shared<const Confusion>(confusion());
    return {{{"accuracy", result->accuracy()},
             {"precision_macro", result->macro_.precision},
             {"recall_macro", result->macro_.recall},
             {"f1_macro", result->macro_.f1},
             {"precision_weighted", result->weighted_.precision},
             {"recall_weighted", result->weighted_.recall},
             {"f1_weighted", result->weighted_.f1}},
            result};
  }

 private:
  using Scores = Confusion::Scores;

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

  Confusion confusion() const {
    Confusion result;
    result.classes_ = classes_;
    std::map<std::int64_t, Margins> by_class;
    Margins all;
    for (const auto& [cell, weight] : cells_) {
      const auto [label, prediction] = cell;
      result.cells_.emplace(cell, to_double(weight.value()));
      for (Margins* margins : {&by_class[label], &all}) {
        margins->labelled.add(weight);
        if (label == prediction) margins->correct.add(weight);
      }
      by_class[prediction].predicted.add(weight);
    }
    all.predicted = all.labelled;
    for (const auto& [number, margins] : by_class) result.occurring_[number] = scores_of(margins);
    result.micro_ = scores_of(all);
    result.macro_ = average(result.occurring_, [](std::int64_t) { return FixedPoint(term_one); });
    result.weighted_ =
        average(result.occurring_, [&](std::int64_t number) { return by_class[number].labelled; });
    return result;
  }

  std::int64_t classes_;
  std::map<std::pair<std::int64_t, std::int64_t>, FixedPoint> cells_;  // By label and prediction.
};

constexpr KindFacts classify_facts{"a classification", ResultType::float64,
                                   make_statistic<Classification>,
                                   Parameter{"classes", 1, limits::classes, /*whole=*/true}};

}  // namespace detail

Eigen::MatrixXd Confusion::matrix() const {
  if (classes_ > limits::dense_classes) {
    throw InputError(ErrorCode::limit_exceeded,
                     detail::concat("A matrix of ", classes_, " classes is past the limit of ",
                                    limits::dense_classes, ". Read the scores by class instead."));
  }
  const auto size = static_cast<Eigen::Index>(classes_);
  Eigen::MatrixXd dense = Eigen::MatrixXd::Zero(size, size);
  for (const auto& [cell, weight] : cells_)
    dense(static_cast<Eigen::Index>(cell.first), static_cast<Eigen::Index>(cell.second)) = weight;
  return dense;
}

Eigen::VectorXd Confusion::by_class(double Scores::* score) const {
  Eigen::VectorXd dense = Eigen::VectorXd::Zero(static_cast<Eigen::Index>(classes_));
  for (const auto& [number, scores] : occurring_)
    dense(static_cast<Eigen::Index>(number)) = scores.*score;
  return dense;
}

const Confusion::Scores& Confusion::averaged(Average average) const {
  if (average == Average::micro) return micro_;
  return average == Average::macro ? macro_ : weighted_;
}

}  // namespace rankwise
