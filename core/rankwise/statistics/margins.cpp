#include "rankwise/statistics/margins.hpp"

#include <array>

namespace rankwise::detail {
namespace {

// A score, and its names in a report: alone, and by Average.
struct NamedScore {
  double ClassScores::* score;
  std::string_view alone;
  std::array<std::string_view, 3> by_average;
};

constexpr std::array<NamedScore, 4> named_scores{{
    {&ClassScores::precision,
     "precision",
     {"precision_micro", "precision_macro", "precision_weighted"}},
    {&ClassScores::recall, "recall", {"recall_micro", "recall_macro", "recall_weighted"}},
    {&ClassScores::f1, "f1", {"f1_micro", "f1_macro", "f1_weighted"}},
    {&ClassScores::iou, "iou", {"iou_micro", "iou_macro", "iou_weighted"}},
}};

double quotient_or_zero(const FixedPoint& above, const FixedPoint& below) {
  return below.is_positive() ? to_double(above.divided_by(below)) : 0;
}

ClassScores scores_of(const Margins& margins) {
  FixedPoint twice_correct = margins.correct;
  twice_correct.add(margins.correct);
  FixedPoint both = margins.labelled;
  both.add(margins.predicted);
  FixedPoint either = margins.correct;
  either.negate();
  either.add(both);
  return {.precision = quotient_or_zero(margins.correct, margins.predicted),
          .recall = quotient_or_zero(margins.correct, margins.labelled),
          .f1 = quotient_or_zero(twice_correct, both),
          .support = to_double(margins.labelled.value()),
          .iou = quotient_or_zero(margins.correct, either)};
}

void fill_scores(ConfusionTable& table, const MarginsByClass& by_class) {
  Margins all;
  for (const auto& [number, margins] : by_class) {
    table.occurring[number] = scores_of(margins);
    all.correct.add(margins.correct);
    all.labelled.add(margins.labelled);
    all.predicted.add(margins.predicted);
  }
  table.micro = scores_of(all);

  // These are the exact means of the classes' rounded scores.
  const FixedPoint classes(
      term_of_integer(table.is_multilabel() ? table.classes : std::ssize(by_class)));
  for (const NamedScore& named : named_scores) {
    FixedPoint sum;
    FixedPoint weighted_sum;
    for (const auto& [number, margins] : by_class) {
      const FixedPoint score(term_of_double(table.occurring[number].*named.score));
      sum.add(score);
      weighted_sum.add_product(score, margins.labelled);
    }
    table.macro.*named.score = quotient_or_zero(sum, classes);
    table.weighted.*named.score = quotient_or_zero(weighted_sum, all.labelled);
  }
}

}  // namespace

void write_cells(Writer& out, const WeightsByCell& cells) {
  out.varint(cells.size());
  for (const auto& [cell, weight] : cells) {
    out.count(cell.first);
    out.count(cell.second);
    weight.write(out);
  }
}

Details classification_details(ConfusionTable table, const MarginsByClass& by_class,
                               std::optional<Average> average) {
  fill_scores(table, by_class);
  Details details;
  if (!table.is_multilabel()) details.named.emplace_back("accuracy", table.micro.f1);
  for (const NamedScore& named : named_scores) {
    const auto add = [&](std::string_view name, Average its_average) {
      details.named.emplace_back(name, table.averaged(its_average).*named.score);
    };
    const auto add_suffixed = [&](Average its_average) {
      add(named.by_average.at(static_cast<std::size_t>(its_average)), its_average);
    };
    if (average) {
      add(named.alone, *average);
    } else if (table.is_multilabel() || named.score != &ClassScores::iou) {
      // Programs iterate over the results of a plain classification, so it never gains one.
      if (table.is_multilabel()) add_suffixed(Average::micro);
      add_suffixed(Average::macro);
      add_suffixed(Average::weighted);
    }
  }
  details.confusion =
      std::make_shared<const Confusion>(std::make_shared<const ConfusionTable>(std::move(table)));
  return details;
}

}  // namespace rankwise::detail
