// The lessons' results as JSON. lessons.d.ts declares the same shapes.
#pragma once

#include <nlohmann/json.hpp>

#include "lessons/evaluation.hpp"
#include "lessons/malformed.hpp"
#include "lessons/means.hpp"
#include "lessons/replicas.hpp"
#include "lessons/rounding.hpp"
#include "lessons/shapes.hpp"

#define LESSONS_JSON NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_ONLY_SERIALIZE

namespace lessons {

using Json = nlohmann::json;

/// `names` follows the order of the enumerators.
template <class Enum>
Json name_of(Enum value, std::initializer_list<const char*> names) {
  return names.begin()[static_cast<std::size_t>(value)];
}

inline void to_json(Json& json, Span::Kind kind) {
  json = name_of(kind, {"work", "wait", "exchange", "folded", "stuck", "stalled"});
}
inline void to_json(Json& json, Ending ending) {
  json = name_of(ending, {"done", "hang", "undefined", "error", "explained", "killed", "stalled"});
}
inline void to_json(Json& json, Verdict verdict) {
  json = name_of(verdict, {"right", "rounded", "misordered", "incomplete", "wrong", "hang",
                           "undefined", "error", "explained", "nothing"});
}
inline void to_json(Json& json, Mark mark) {
  json = name_of(mark, {"plain", "filler", "repeated", "lost", "misplaced", "skewed"});
}

LESSONS_JSON(Span, kind, from, to, label)
LESSONS_JSON(Lane, rank, spans, ending)
LESSONS_JSON(Moment, tick, captions, waits)
LESSONS_JSON(Timeline, lanes, moments)
LESSONS_JSON(Answer, verdict, headline, detail, message)
LESSONS_JSON(Run, answer, timeline)
LESSONS_JSON(Comparison, truth, usual, rankwise)

LESSONS_JSON(Cell, id, mark, at, slot, skipped)
LESSONS_JSON(Strip, cells, skipped)
LESSONS_JSON(Step, batch, skipped)
LESSONS_JSON(Shard, rank, steps)
LESSONS_JSON(Flow, dataset, shards, result)
LESSONS_JSON(EvaluationLesson, comparison, usual, rankwise, samples, ranks, steps, prepared)
LESSONS_JSON(Trial, answer, error, severity)

LESSONS_JSON(Say, loss, share, percent)
LESSONS_JSON(Weighing, ranks, result)
LESSONS_JSON(MeansLesson, comparison, usual, rankwise)
LESSONS_JSON(TokenBlock, rank, lengths, width)
LESSONS_JSON(Cost, name, bytes, text)
LESSONS_JSON(ShapesLesson, comparison, blocks, costs)
LESSONS_JSON(Input, rank, name, items, stride, note, flawed)
LESSONS_JSON(MalformedLesson, comparison, inputs)
LESSONS_JSON(Digits, agreeing, differing, ulps)
LESSONS_JSON(RoundingRow, world_size, usual, rankwise)
LESSONS_JSON(RoundingLesson, comparison, rows)
LESSONS_JSON(Holding, rank, data, context, first, tokens, mark)
LESSONS_JSON(ReplicasLesson, comparison, holdings)

}  // namespace lessons

#undef LESSONS_JSON
