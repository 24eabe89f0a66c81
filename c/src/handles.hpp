// What the opaque handles hold. Mutable members keep alive what the caller has been lent.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "rankwise/evaluation/evaluation.hpp"
#include "rankwise/metrics/metrics.hpp"

#include "arrays.hpp"
#include "boundary.hpp"
#include "options.hpp"

struct rankwise_group {
  rankwise::Group group;
};

/// For metrics or for a batch.
struct rankwise_recorder {
  rankwise::Metrics* metrics = nullptr;
  std::optional<rankwise::Batch> batch{};
};

struct rankwise_report {
  rankwise::Report report;
  mutable std::optional<rankwise::c::List> names{};
  mutable std::optional<rankwise::c::List> warnings{};
  mutable std::string json{};
};

struct rankwise_metrics {
  rankwise::Metrics metrics;
  rankwise_recorder recorder{.metrics = &metrics};
  std::vector<std::byte> snapshot{};
};

struct rankwise_evaluation {
  rankwise::Evaluation evaluation;
  rankwise_recorder recorder{};
  std::vector<std::byte> snapshot{};
  std::optional<rankwise::c::List> resumed{};
  std::optional<rankwise::c::List> remaining{};
};

struct rankwise_result {
  rankwise::EvaluationResult result;
  rankwise_report report{std::move(result.metrics)};
  mutable std::optional<rankwise::c::List> ids{};
  mutable std::optional<rankwise::c::List> parts{};
  mutable std::optional<rankwise::c::List> missing{};
};

namespace rankwise::c {

inline Batch& batch_of(rankwise_recorder* rows) {
  std::optional<Batch>& batch = required(rows, "the recorder").batch;
  if (batch) return *batch;
  refuse(ErrorCode::invalid_argument,
         "The recorder has no batch. Pass one from a rankwise_evaluation_batch that succeeded.");
}

/// Saves a Metrics or an Evaluation into `snapshot`, and lends that to the caller.
template <class Options>
void save_into(std::vector<std::byte>& snapshot, auto& source, const rankwise_call_options* options,
               const void** bytes, std::size_t* size) {
  required(bytes, "the place for the bytes") = nullptr;
  required(size, "the place for the size") = 0;
  rankwise_call_options given = read_options(options);
  const rankwise_group* const survivors = take(given.survivors);
  const auto call = call_options<Options>(given);
  snapshot = survivors != nullptr ? source.save(survivors->group, call) : source.save(call);
  *bytes = snapshot.data();
  *size = snapshot.size();
}

inline std::span<const std::byte> snapshot_at(const void* bytes, std::size_t size) {
  if (bytes == nullptr && size > 0) refuse_null("the bytes");
  return {static_cast<const std::byte*>(bytes), size};
}

}  // namespace rankwise::c
