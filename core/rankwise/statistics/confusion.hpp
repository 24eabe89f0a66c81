#pragma once

#include <cstdint>
#include <memory>
#include <utility>

#include <Eigen/Core>

namespace rankwise {

namespace detail {
struct ConfusionTable;
struct ClassScores {
  double precision = 0;
  double recall = 0;
  double f1 = 0;
  double support = 0;
};
}  // namespace detail

enum class Average : std::uint8_t {
  /// Over all samples at once, which comes to the accuracy.
  micro,
  /// The mean over the classes that occur, as a label or as a prediction.
  macro,
  /// The mean over classes, each weighted by its support.
  weighted,
};

/// The result of classify(). It follows scikit-learn, with 0 where that would divide by zero.
class Confusion {
 public:
  explicit Confusion(std::shared_ptr<const detail::ConfusionTable> table)
      : table_(std::move(table)) {}
  // A move copies, so that no Confusion is ever empty.
  Confusion(const Confusion&) = default;
  Confusion& operator=(const Confusion&) = default;
  ~Confusion() = default;

  std::int64_t classes() const;
  /// Entry (label, prediction) is the number, or the weight, of such samples.
  Eigen::MatrixXd matrix() const {
    const auto size = static_cast<Eigen::Index>(dense_classes());
    Eigen::MatrixXd dense = Eigen::MatrixXd::Zero(size, size);
    fill_matrix(dense.data(), dense.rowStride(), dense.colStride());
    return dense;
  }
  double accuracy() const { return f1(Average::micro); }

  /// For each class. Its support is the number, or the weight, of the samples with its label.
  Eigen::VectorXd support() const { return by_class(&Scores::support); }
  Eigen::VectorXd precision() const { return by_class(&Scores::precision); }
  Eigen::VectorXd recall() const { return by_class(&Scores::recall); }
  Eigen::VectorXd f1() const { return by_class(&Scores::f1); }

  double precision(Average average) const { return averaged(average).precision; }
  double recall(Average average) const { return averaged(average).recall; }
  double f1(Average average) const { return averaged(average).f1; }

 private:
  friend detail::ConfusionTable;
  using Scores = detail::ClassScores;

  // How Eigen allocates depends on compiler flags, and the caller's may differ from the library's.
  // So Eigen objects are made only here, in the caller's code, and the library just fills them.
  Eigen::VectorXd by_class(double Scores::* score) const {
    Eigen::VectorXd dense = Eigen::VectorXd::Zero(static_cast<Eigen::Index>(classes()));
    fill_by_class(dense.data(), score);
    return dense;
  }
  std::int64_t dense_classes() const;
  void fill_matrix(double* zeros, std::int64_t row_stride, std::int64_t column_stride) const;
  void fill_by_class(double* zeros, double Scores::* score) const;
  const Scores& averaged(Average average) const;

  std::shared_ptr<const detail::ConfusionTable> table_;
};

}  // namespace rankwise
