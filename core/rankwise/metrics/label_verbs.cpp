#include "rankwise/metrics/label_verbs.hpp"

#include "rankwise/base/error.hpp"
#include "rankwise/base/text.hpp"
#include "rankwise/statistics/average_parameter.hpp"

namespace rankwise::detail {
namespace {

[[noreturn]] void refuse_labels(ErrorCode code, std::string_view name, const View& labels,
                                std::string_view fix) {
  throw InputError(code, concat("The labels of ", quote(name), " have shape ",
                                to_string(labels.shape()), ". ", fix));
}

std::int64_t last_extent(const View& array) { return array.shape()[array.shape().size() - 1]; }

// Those of ScoredSamples.
struct ScoreLayout {
  std::int64_t scores = 1;
  std::int64_t labels = 1;
  Average average = Average::macro;

  Verb verb(Kind kind) const {
    return {kind,
            {static_cast<double>(scores), static_cast<double>(labels),
             static_cast<double>(number_of_average(average))}};
  }
};

ScoreLayout layout_of_scores(std::string_view name, const View& scores, const View& labels,
                             const LabelOptions& options) {
  const bool by_column = options.average == Average::macro || options.average == Average::weighted;
  const Average average = options.average == Average::weighted ? Average::weighted : Average::macro;
  if (scores.shape() != labels.shape()) {
    if (options.multilabel || (options.average && !by_column)) {
      refuse_labels(ErrorCode::invalid_argument, name, labels,
                    "With a score for each class, give the average \"macro\" or \"weighted\", or "
                    "else a 0 or 1 for each score.");
    }
    return {last_extent(scores), 1, average};
  }
  if (!by_column || is_empty_list(labels)) return {};
  if (labels.shape().size() < 2) {
    refuse_labels(ErrorCode::invalid_shape, name, labels,
                  "To average over labels, give a row of them for each sample. For two classes, "
                  "leave out the average.");
  }
  return {last_extent(labels), last_extent(labels), average};
}

[[noreturn]] void ask_for_average(std::string_view name, const View& labels) {
  refuse_labels(ErrorCode::invalid_argument, name, labels,
                "Give the average \"macro\" for the mean over the labels of the last dimension, or "
                "\"micro\" to pool all elements.");
}

}  // namespace

Verb classify_verb(std::string_view name, const View& labels, std::int64_t classes,
                   const LabelOptions& options) {
  if (options.average == Average::binary && (classes != 2 || options.multilabel)) {
    throw InputError(ErrorCode::invalid_argument,
                     concat(quote(name),
                            " was given the average \"binary\", which needs two classes and one "
                            "label a sample. Give \"micro\", \"macro\" or \"weighted\"."));
  }
  if (!options.multilabel && !options.average)
    return {Kind::classify, {static_cast<double>(classes)}};
  if (options.multilabel && !is_empty_list(labels) &&
      (labels.shape().size() < 2 || last_extent(labels) != classes)) {
    refuse_labels(ErrorCode::invalid_shape, name, labels,
                  concat("With multilabel, give a row for each sample, and a last dimension with "
                         "a 0 or 1 for each of the ",
                         classes, " classes."));
  }
  return {options.multilabel ? Kind::multilabel : Kind::averaged_classify,
          {static_cast<double>(classes), static_cast<double>(number_of_average(options.average))}};
}

Verb auroc_verb(std::string_view name, const View& scores, const View& labels,
                const LabelOptions& options) {
  const ScoreLayout layout = layout_of_scores(name, scores, labels, options);
  if (options.multilabel && !options.average) ask_for_average(name, labels);
  if (layout.labels == 1 && layout.average == Average::macro)
    return {Kind::auroc, {static_cast<double>(layout.scores)}};
  return layout.verb(Kind::averaged_auroc);
}

Verb average_precision_verb(std::string_view name, const View& scores, const View& labels,
                            const LabelOptions& options) {
  const ScoreLayout layout = layout_of_scores(name, scores, labels, options);
  // Here auroc pools and scikit-learn averages, so either default would mislead someone.
  const bool may_be_multilabel =
      scores.shape() == labels.shape() && labels.shape().size() > 1 && last_extent(labels) > 1;
  if ((options.multilabel || may_be_multilabel) && !options.average) ask_for_average(name, labels);
  return layout.verb(Kind::average_precision);
}

void check_keys_of_labels(const VerbCall& call) {
  const Kind kind = call.verb.kind;
  const bool has_layout = kind == Kind::averaged_auroc || kind == Kind::average_precision;
  const bool is_multilabel =
      kind == Kind::multilabel || (has_layout && call.verb.parameters[1] > 1);
  const View& labels = call.samples();
  if (!is_multilabel || call.keys() == nullptr || is_empty_list(labels) ||
      call.keys()->shape() != labels.shape())
    return;
  refuse_labels(ErrorCode::invalid_shape, call.name, labels,
                "So have its keys (by), but the labels of a sample belong together. Give a key for "
                "each sample, without the last dimension.");
}

}  // namespace rankwise::detail
