#include "rankwise/evaluation/selection.hpp"

#include <algorithm>
#include <tuple>

#include "rankwise/base/error.hpp"
#include "rankwise/base/limits.hpp"
#include "rankwise/base/text.hpp"

namespace rankwise::detail {
namespace {

constexpr std::uint64_t source_mask = (std::uint64_t{1} << 20) - 1;
constexpr std::uint64_t row_mask = (std::uint64_t{1} << 44) - 1;
static_assert(limits::world_size - 1 <= source_mask && limits::payload_bytes <= row_mask);

constexpr std::string_view not_padding =
    "No sampler pads there. If each rank numbers a part of the dataset by itself, give ids of the "
    "whole dataset. If a sample has "
    "several rows, number them with part=. Only if these are the same sample, as on replicas, pass "
    "allow_repeats to keep the first.";

// Enough to tell two datasets apart by a score that is mostly the same, such as a high accuracy.
constexpr int suspects_per_rank = 64;

bool is_below(std::int64_t value, std::optional<std::int64_t> end) {
  return value >= 0 && value < end.value_or(no_size);
}

bool same_row(const auto& left, const auto& right) {
  return left.id == right.id && left.part == right.part;
}

}  // namespace

void Listing::start_source(int rank, std::int64_t first_batch) {
  sources_.push_back({rank, first_batch});
}

void Listing::start_batch(bool is_idle) {
  sources_.back().batch_starts.push_back(sources_.back().rows);
  in_idle_batch_ = is_idle;
}

std::int64_t Listing::number_of(std::string_view text_id) {
  const TextNumbers& settled = options_.settled.texts;
  const std::optional<std::int64_t> known = settled.find(text_id);
  return known ? *known : settled.size() + fresh_texts_.add(text_id);
}

void Listing::add(std::int64_t id, std::int64_t part) {
  const std::uint64_t row = sources_.back().rows++;
  const Key key{id, part, (sources_.size() - 1) & source_mask, row & row_mask};
  const bool is_valid = has_valid_id(id) && is_below(part, options_.parts);
  if (in_idle_batch_) {
    if (is_valid) unrecorded_.add(id, part);
  } else if (is_valid) {
    keys_.push_back(key);
  } else if (invalid_keys_.empty() || invalid_keys_.back().source != key.source) {
    invalid_keys_.push_back(key);
  }
}

bool Listing::has_valid_id(std::int64_t id) const {
  return is_below(id, names().are_text() ? std::nullopt : options_.size);
}

void Listing::mark_reopened() {
  Source& source = sources_.back();
  source.reopened_batches.push_back(source.first_batch + std::ssize(source.batch_starts) - 1);
}

std::int64_t Listing::batch_of(const Key& key) const {
  const Source& source = sources_[key.source];
  const auto after = std::ranges::upper_bound(source.batch_starts, std::uint64_t{key.row});
  return source.first_batch + (after - source.batch_starts.begin()) - 1;
}

void Listing::require_valid_ids() const {
  if (invalid_keys_.empty()) return;
  RankAnswers first_of_rank;
  for (const Key& key : invalid_keys_) {
    const bool valid_id = has_valid_id(key.id);
    first_of_rank.add(rank_of(key), concat(valid_id ? "part " : "id ", valid_id ? key.part : key.id,
                                           " in batch ", batch_of(key)));
  }
  throw AgreedError(
      ErrorCode::invalid_id,
      concat("A row is out of range: ", first_of_rank.summary(), ". Ids and parts count from 0",
             options_.size ? concat(", and ids stay below the size, ", *options_.size) : "",
             options_.parts ? concat(". A sample has ", counted(*options_.parts, "part")) : "",
             ". Pass each sample's index in the dataset. discard() on that batch drops it, and "
             "keeps the rest of the pass."),
      first_of_rank.ranks());
}

// Samplers pad only the end of a rank's last batch. Each part is judged on its own, because callers
// may record the parts of a batch one after another. The keys are sorted.
class Listing::RepeatCheck {
 public:
  RepeatCheck(const Listing& listing, const std::vector<std::vector<bool>>& kept, bool under_plan)
      : listing_(listing), kept_(kept), under_plan_(under_plan) {
    for (const Key& key : listing.keys_) {
      Tail& tail = tails_.try_emplace({listing.rank_of(key), key.part}, Tail{key}).first->second;
      if (key.row > tail.last.row) tail.last = key;
      if (!is_kept(key)) continue;
      tail.last_kept_row = std::max<std::uint64_t>(tail.last_kept_row, key.row);
      tail.has_kept_rows = true;
    }
  }

  void judge(Selection& selection) const {
    const SelectOptions& options = listing_.options_;
    if (!options.allow_repeats) {
      require_no_rows_after(options.settled.fillers);
      selection.fillers = require_padding();
      selection.fillers.insert(options.settled.fillers.begin(), options.settled.fillers.end());
    }
    selection.suspects = suspects();
  }

 private:
  void require_no_rows_after(const DroppedFillers& earlier) const {
    for (const auto& [place, filler] : earlier) {
      if (!tails_.contains(place)) continue;
      throw AgreedError(ErrorCode::repeated_id,
                        concat("Id ", listing_.names().spell(filler.id), " (part ", place.second,
                               ") came again in batch ", filler.batch, " of rank ", place.first,
                               ", which has gone on since. ", not_padding),
                        {place.first});
    }
  }

  DroppedFillers require_padding() const {
    DroppedFillers fillers;
    const Key* first = nullptr;
    const Key* previous = nullptr;
    for (const Key& key : listing_.keys_) {
      if (previous != nullptr && !same_row(*previous, key)) first = previous = nullptr;
      if (is_kept(key)) {
        first = &key;
      } else if (under_plan_ || !looks_like_padding(key, previous)) {
        raise(first, key);
      } else {
        fillers.try_emplace({listing_.rank_of(key), key.part},
                            DroppedFiller{key.id, listing_.batch_of(key)});
      }
      previous = &key;
    }
    return fillers;
  }

  std::vector<Selection::Suspect> suspects() const {
    std::vector<Selection::Suspect> found;
    std::vector<int> by_source(kept_.size());
    const auto place = [](const Key& key) {
      return Selection::Suspect::Place{static_cast<std::size_t>(key.source),
                                       static_cast<std::size_t>(key.row)};
    };
    const Key* first = nullptr;
    for (const Key& key : listing_.keys_) {
      if (is_kept(key)) first = &key;
      if (first == nullptr || !same_row(*first, key) || first->source == key.source) continue;
      if (by_source[key.source] == suspects_per_rank || ends_real_rows(key)) continue;
      ++by_source[key.source];
      found.push_back({key.id, place(*first), place(key)});
    }
    return found;
  }

  struct Tail {
    Key last;
    std::uint64_t last_kept_row = 0;
    bool has_kept_rows = false;
  };

  bool is_kept(const Key& key) const {
    return kept_[key.source][static_cast<std::size_t>(key.row)];
  }
  bool is_reopened(const Key& key) const {
    return std::ranges::binary_search(listing_.sources_[key.source].reopened_batches,
                                      listing_.batch_of(key));
  }

  // Whether it comes after rows of its rank that count, and in its last batch, as most filler does.
  bool ends_real_rows(const Key& copy) const {
    const Tail& tail = tails_.at({listing_.rank_of(copy), copy.part});
    const bool follows = tail.has_kept_rows ? copy.row > tail.last_kept_row
                                            : listing_.sources_[copy.source].first_batch > 0;
    return follows && listing_.batch_of(copy) == listing_.batch_of(tail.last);
  }

  bool looks_like_padding(const Key& copy, const Key* previous) const {
    const Tail& tail = tails_.at({listing_.rank_of(copy), copy.part});
    const std::int64_t batch = listing_.batch_of(copy);
    const bool within_a_batch = previous != nullptr && previous->source == copy.source &&
                                listing_.batch_of(*previous) == batch;
    const bool before_real_rows = within_a_batch && copy.row < tail.last_kept_row;
    return batch == listing_.batch_of(tail.last) && !before_real_rows && !is_reopened(copy);
  }

  // `first` is null if the row was settled before.
  [[noreturn]] void raise(const Key* first, const Key& copy) const {
    std::string_view fix = not_padding;
    if (is_reopened(copy)) {
      fix =
          "The same batch was started twice. Call batch() once and record everything on what it "
          "returns; or, for several rows a sample, number them with part=.";
    } else if (under_plan_) {
      fix =
          "Under a plan, the rows of one sample lie side by side, each with a part of its own, and "
          "replicas record the same batches.";
    }
    const auto place = [this](const Key& key) {
      return concat("in batch ", listing_.batch_of(key), " of rank ", listing_.rank_of(key));
    };
    throw AgreedError(
        ErrorCode::repeated_id,
        concat("Id ", listing_.names().spell(copy.id), " (part ", copy.part, ") is ",
               first != nullptr ? place(*first) : "among the rows that were flushed or loaded",
               ", and again ", place(copy), ". ", fix),
        {listing_.rank_of(first != nullptr ? *first : copy), listing_.rank_of(copy)});
  }

  const Listing& listing_;
  const std::vector<std::vector<bool>>& kept_;
  bool under_plan_;
  std::map<std::pair<int, std::int64_t>, Tail> tails_;
};

std::vector<Selection::Pick> Listing::picks(const std::vector<std::vector<bool>>& kept) const {
  std::vector<std::vector<std::int64_t>> kept_before(kept.size());
  for (std::size_t source = 0; source < kept.size(); ++source) {
    std::int64_t count = 0;
    for (const bool is_kept : kept[source])
      kept_before[source].push_back(is_kept ? count++ : count);
  }
  std::vector<Selection::Pick> list;
  for (const Key& key : keys_) {
    const auto row = static_cast<std::size_t>(key.row);
    if (kept[key.source][row])
      list.push_back({static_cast<std::size_t>(key.source), kept_before[key.source][row]});
  }
  return list;
}

// Nearly all comparisons are of different ids, so the first sort looks at nothing else.
void Listing::sort_keys() {
  if (!std::ranges::is_sorted(keys_, {}, &Key::id))
    std::ranges::sort(keys_, {}, [](const Key& key) { return key.id; });
  const auto arrival = [this](const Key& key) {
    return std::tuple<std::int64_t, int, std::uint64_t>(batch_of(key), rank_of(key), key.row);
  };
  const auto is_earlier = [&](const Key& left, const Key& right) {
    return left.part != right.part ? left.part < right.part : arrival(left) < arrival(right);
  };
  for (auto first = keys_.begin(), last = first; first != keys_.end(); first = last) {
    while (last != keys_.end() && last->id == first->id) ++last;
    if (last - first > 1) std::sort(first, last, is_earlier);
  }
}

Selection Listing::select(bool under_plan) && {
  const SelectOptions& options = options_;
  if (options.faults == Faults::raise) require_valid_ids();
  sort_keys();

  Selection selection;
  selection.replica_of.resize(sources_.size());
  for (const Source& source : sources_)
    selection.kept.emplace_back(static_cast<std::size_t>(source.rows));
  std::vector<std::int64_t> parts;
  for (std::size_t i = 0; i < keys_.size(); ++i) {
    const Key& key = keys_[i];
    if ((i > 0 && same_row(keys_[i - 1], key)) || options.settled.rows.contains(key.id, key.part)) {
      ++selection.repeats;
    } else {
      selection.kept[key.source][static_cast<std::size_t>(key.row)] = true;
      parts.push_back(key.part);
      if (options.own_source == static_cast<std::size_t>(key.source))
        selection.own_rows.add(key.id, key.part);
    }
    if (!parts.empty() && (i + 1 == keys_.size() || keys_[i + 1].id != key.id)) {
      selection.rows.add(key.id, key.id + 1, parts);
      parts.clear();
    }
  }

  const bool has_copies = selection.repeats > 0 || !options.settled.fillers.empty();
  if (has_copies && options.faults == Faults::raise)
    RepeatCheck(*this, selection.kept, under_plan).judge(selection);
  selection.unrecorded = std::move(unrecorded_);
  selection.fresh_texts = std::move(fresh_texts_);
  if (options.has_fields) selection.picks = picks(selection.kept);
  return selection;
}

}  // namespace rankwise::detail
