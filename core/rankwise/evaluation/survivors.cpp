#include "rankwise/evaluation/survivors.hpp"

#include <algorithm>
#include <set>

#include "rankwise/base/text.hpp"
#include "rankwise/evaluation/round.hpp"
#include "rankwise/protocol/channel.hpp"

namespace rankwise::detail {
namespace {

constexpr std::string_view split_samples_warning =
    "A rank was lost, and samples have several parts. If that rank held some parts of a sample and "
    "other ranks the rest, the result lacks those parts. Give the evaluation parts=, so that this "
    "can be checked.";

using Survivors = std::vector<SurvivorMessage>;

// An exchange in which a rank is lost may complete on some ranks and fail on others.
void require_one_place(const Survivors& survivors, const Inbox& inbox) {
  const std::int64_t latest =
      std::ranges::max(survivors, {}, &SurvivorMessage::finished_at).finished_at;
  std::vector<int> behind;
  RankAnswers flushes;
  for (const Reader& in : inbox) {
    const SurvivorMessage& survivor = survivors[static_cast<std::size_t>(in.sender())];
    if (survivor.began_at < latest) behind.push_back(in.sender());
    flushes.add(in.sender(), concat(survivor.flushes));
  }
  if (!behind.empty()) {
    throw AgreedError(ErrorCode::call_mismatch,
                      concat("The pass is over: finish() failed on ", list_ranks(behind),
                             " of the new group, but gave the others the whole result. Take it "
                             "from one of those, and discard() the pass where it failed."),
                      senders_of(inbox));
  }
  if (flushes.unanimous()) return;
  throw AgreedError(
      ErrorCode::call_mismatch,
      concat("The ranks have completed different numbers of flushes: ", flushes.summary(),
             ". The last flush is half done, so resume from an earlier snapshot."),
      senders_of(inbox));
}

std::optional<int> find_root(const Survivors& survivors, const Inbox& inbox,
                             const EvaluationOptions& options) {
  if (!options.root) return std::nullopt;
  const auto root = std::ranges::find(survivors, *options.root, &SurvivorMessage::rank);
  if (root != survivors.end()) return static_cast<int>(root - survivors.begin());
  if (!options.sink) return std::nullopt;
  throw AgreedError(ErrorCode::call_mismatch,
                    concat("The root, rank ", *options.root,
                           " of the old group, is not in the new one. What its sink has written "
                           "is unknown, so resume from an earlier snapshot."),
                    senders_of(inbox));
}

RowSet rows_held_by(const Survivors& survivors, const Inbox& inbox, std::int64_t id_limit) {
  RowSet rows;
  for (const int rank : senders_of(inbox)) {
    for (Reader in(survivors[static_cast<std::size_t>(rank)].held_rows, rank); !in.rest().empty();)
      rows.add(RowSet::read(in, id_limit));
  }
  return rows;
}

// They are in the snapshot of the root.
bool lacks_entries(const Progress& loaded) {
  return !loaded.streamed && !loaded.fields.empty() && !loaded.sorted.rows.empty() &&
         !loaded.has_entries();
}

}  // namespace

Task<Regrouped> regroup(const Group& own, const Group& survivors, const Call& call, PassState& pass,
                        const EvaluationOptions& options) {
  Writer held = pass.held_rows;
  if (pass.settled.has_metrics && pass.loaded && !pass.loaded->is_blank)
    pass.loaded->sorted.rows.write(held);
  Request request(
      call, concat("survivors of ", own.size(), ", ", settings_of(pass, options, call.operation)));
  encode(request.payload(),
         SurvivorMessage{own.rank(), pass.began_at, pass.finished_at, pass.settled.flushes,
                         pass.loaded && pass.loaded->has_entries(), held.bytes()});
  const auto conclude = [&pass, &options, old_size = own.size()](Inbox& inbox) {
    Survivors all;
    std::set<std::int64_t> ranks;
    for (Reader& in : inbox) {
      decode(in, all.emplace_back());
      in.require_end();
      ranks.insert(all.back().rank);
    }
    require_one_place(all, inbox);
    const Regrouped regrouped{find_root(all, inbox, options), std::ssize(ranks) < old_size};

    Settled& settled = pass.settled;
    if (settled.has_metrics && regrouped.lacks_ranks) {
      const std::int64_t texts = settled.texts.size();
      settled.rows =
          rows_held_by(all, inbox, texts > 0 ? texts : size_in(options).value_or(no_size));
    }
    if (regrouped.lacks_ranks && pass.loaded && lacks_entries(*pass.loaded) &&
        std::ranges::none_of(all, &SurvivorMessage::has_loaded_entries))
      pass.loaded.reset();
    settled.fillers.clear();  // They go by the old ranks.
    // Even if only a lost rank had recorded anything, this is no pass that only counts ids.
    if (settled.flushes > 0 && !settled.is_blank) pass.has_records = true;
    return regrouped;
  };
  return Channel::run(channel_of(survivors), std::move(request), conclude);
}

void doubt_lost_parts(Progress& progress, const EvaluationOptions& options) {
  // With `parts`, finish notices. A plan without shards gives each sample to one rank.
  if (options.parts || (options.plan && !options.shard)) return;
  bool has_parts = false;
  progress.sorted.rows.for_each_run(
      [&](std::int64_t /*first*/, std::int64_t /*end*/, std::span<const std::int64_t> parts) {
        has_parts = has_parts || parts.back() > 0;
      });
  if (has_parts && std::ranges::count(progress.warnings, split_samples_warning) == 0)
    progress.warnings.emplace_back(split_samples_warning);
}

}  // namespace rankwise::detail
