#include "rankwise/statistics/confusion.hpp"

#include "rankwise/base/error.hpp"
#include "rankwise/base/limits.hpp"
#include "rankwise/base/text.hpp"
#include "rankwise/statistics/confusion_table.hpp"

namespace rankwise {

detail::ClassScores detail::ConfusionTable::averaged(Average average) const {
  if (average == Average::micro) return micro;
  if (average == Average::macro) return macro;
  if (average == Average::weighted) return weighted;
  const auto positive = occurring.find(1);
  return positive != occurring.end() ? positive->second : ClassScores{};
}

std::int64_t Confusion::classes() const { return table_->classes; }

double Confusion::accuracy() const {
  if (!table_->is_multilabel()) return table_->micro.f1;
  throw InputError(ErrorCode::invalid_argument,
                   "A multi-label classification has no one accuracy. Record the mean of whether "
                   "each prediction equals its label, or of whether all of a sample's do.");
}

std::int64_t Confusion::dense_classes() const {
  if (table_->is_multilabel()) {
    throw InputError(ErrorCode::invalid_argument,
                     "A multi-label classification has no matrix. Read the scores by class "
                     "instead, or classify one label by itself.");
  }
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

Confusion::Scores Confusion::averaged(Average average) const {
  if (average != Average::binary || (classes() == 2 && !table_->is_multilabel()))
    return table_->averaged(average);
  throw InputError(ErrorCode::invalid_argument,
                   "The average \"binary\" needs two classes and one label a sample. Ask for "
                   "another average, or read the scores by class.");
}

}  // namespace rankwise
