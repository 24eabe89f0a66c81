#pragma once

#include <cstdint>
#include <memory>
#include <utility>

#include <Eigen/Core>

#include "rankwise/statistics/average.hpp"

namespace rankwise {

namespace detail {
struct ConfusionTable;
struct ClassScores {
  double precision = 0;
  double recall = 0;
  double f1 = 0;
  double support = 0;
  double iou = 0;
};
}  // namespace detail

/// The confusion matrix and scores of Recorder::classify, from Report::confusion. Scores follow
/// scikit-learn, and are 0 where they would divide by zero. After a multi-label classify, matrix()
/// and accuracy() throw invalid_argument.
class Confusion {
 public:
  /// @private
  explicit Confusion(std::shared_ptr<const detail::ConfusionTable> table)
      : table_(std::move(table)) {}
  // A move copies, so that no Confusion is ever empty.
  Confusion(const Confusion&) = default;
  Confusion& operator=(const Confusion&) = default;
  ~Confusion() = default;

  /// The number of classes.
  std::int64_t classes() const;
  /// The confusion matrix. Entry (label, prediction) is the number of such samples, or their
  /// weight.
  Eigen::MatrixXd matrix() const {
    const auto size = static_cast<Eigen::Index>(dense_classes());
    Eigen::MatrixXd dense = Eigen::MatrixXd::Zero(size, size);
    fill_matrix(dense.data(), dense.rowStride(), dense.colStride());
    return dense;
  }
  /// The share of samples whose prediction equals their label.
  double accuracy() const;

  /// For each class, the number of samples with that label, or their weight.
  Eigen::VectorXd support() const { return by_class(&Scores::support); }
  /// The precision of each class.
  Eigen::VectorXd precision() const { return by_class(&Scores::precision); }
  /// The recall of each class.
  Eigen::VectorXd recall() const { return by_class(&Scores::recall); }
  /// The F1 score of each class.
  Eigen::VectorXd f1() const { return by_class(&Scores::f1); }
  /// The intersection over union (IoU, or Jaccard index) of each class.
  Eigen::VectorXd iou() const { return by_class(&Scores::iou); }

  /// The precision, averaged over the classes.
  double precision(Average average) const { return averaged(average).precision; }
  /// The recall, averaged over the classes.
  double recall(Average average) const { return averaged(average).recall; }
  /// The F1 score, averaged over the classes.
  double f1(Average average) const { return averaged(average).f1; }
  /// The IoU, averaged over the classes.
  double iou(Average average) const { return averaged(average).iou; }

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
  Scores averaged(Average average) const;

  std::shared_ptr<const detail::ConfusionTable> table_;
};

}  // namespace rankwise
