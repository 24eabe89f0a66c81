#include "rankwise/evaluation/absorbing.hpp"

#include <algorithm>
#include <utility>

#include "rankwise/base/text.hpp"
#include "rankwise/evaluation/copy_check.hpp"
#include "rankwise/evaluation/id_ledger.hpp"
#include "rankwise/evaluation/taken_pass.hpp"

namespace rankwise::detail {
namespace {

// Each check reads the states of the whole pass.
constexpr int most_copies_checked = 64;

// As RowSlices::copy, but objects stay objects.
Rows copy_kept_rows(const Rows& rows, const std::vector<bool>& kept) {
  const std::optional<Schema> schema = schema_of(rows);
  if (!schema) return {};
  const RowStore& from = RowStore::of(rows);
  Rows copy = empty_rows(*schema);
  RowStore& store = RowStore::to_change(copy);
  for (const Rows::Column& column : from.columns)
    store.columns.push_back({column.name, copy_kept_rows(column.rows, kept), column.key});
  if (!from.columns.empty()) return copy;
  for (auto first = kept.begin(); first != kept.end();) {
    const auto end = std::find(first, kept.end(), false);
    if (end != first) store.append(from, first - kept.begin(), end - first);
    first = std::find(end, kept.end(), true);
  }
  return copy;
}

class Absorption {
 public:
  Absorption(PassState& pass, const EvaluationOptions& options, ByteSpan state,
             std::optional<std::string_view> key)
      : pass_(pass), options_(options), taken_(TakenPass::read(state)) {
    if (!key) return;
    for (Texts& keys : taken_.tasks) keys.emplace_back(*key);
    is_retry_ = has_seen(*key);
  }

  bool run() {
    check_options();
    for (const TakenPass::Row& row : taken_.rows) check_row(row.name);
    for (const RowName& name : taken_.unrecorded) check_row(name);
    pass_.metrics.claimed().check_merge(taken_.metrics);
    if (pass_.loaded) pass_.loaded->metrics.check_merge(taken_.metrics);
    pass_.fields.check(taken_.fields);
    pass_.backlog.drain();

    choose_rows();
    if (!is_retry_) add_batches();
    note_dropped_rows();
    return !is_retry_;
  }

 private:
  std::string spell(const RowName& name) const {
    return concat("id ", taken_.has_text_ids ? quote(name.text) : concat(name.id), " (part ",
                  name.part, ")");
  }

  bool has_seen(std::string_view key) const {
    return pass_.absorbed.keys.contains(key) || (pass_.loaded && pass_.loaded->keys.contains(key));
  }

  // Rows that were settled before anything was recorded hold nothing, so they are still wanted.
  bool has_seen(const RowName& name) const {
    if (pass_.absorbed.rows.contains(name)) return true;
    if (const Settled& settled = pass_.settled; settled.flushes > 0) {
      const std::optional<std::int64_t> id =
          taken_.has_text_ids ? settled.texts.find(name.text) : name.id;
      return !settled.is_blank && id && settled.rows.contains(*id, name.part);
    }
    if (!pass_.loaded || pass_.loaded->is_blank) return false;
    const SortedRows& loaded = pass_.loaded->sorted;
    if (!loaded.texts) return loaded.rows.contains(name.id, name.part);
    const auto found = std::ranges::lower_bound(*loaded.texts, name.text);
    return found != loaded.texts->end() && *found == name.text &&
           loaded.rows.contains(found - loaded.texts->begin(), name.part);
  }

  // Unknown until the pass has absorbed, flushed or loaded a row. The ledger checks its own.
  std::optional<bool> has_text_ids() const {
    if (!pass_.settled.rows.empty()) return pass_.settled.texts.size() > 0;
    if (pass_.loaded && !pass_.loaded->sorted.rows.empty())
      return pass_.loaded->sorted.texts != nullptr;
    return pass_.absorbed.has_text_ids;
  }

  void check_options() const {
    const auto refuse_other = [](const std::string& theirs, const std::string& mine) {
      throw InputError(ErrorCode::invalid_argument,
                       concat("The state is of an evaluation with ", theirs, ", and this one has ",
                              mine, ". Give the driver and its workers the same."));
    };
    if (taken_.name != options_.name)
      refuse_other(concat("name=", quote(taken_.name)), concat("name=", quote(options_.name)));
    if (taken_.size && options_.size && taken_.size != options_.size)
      refuse_other(concat("size=", *taken_.size), concat("size=", *options_.size));
    if (taken_.parts && options_.parts && taken_.parts != options_.parts)
      refuse_other(concat("parts=", *taken_.parts), concat("parts=", *options_.parts));
  }

  void check_row(const RowName& name) const {
    if (has_text_ids() == !taken_.has_text_ids) {
      throw InputError(ErrorCode::invalid_dtype,
                       concat("The state has ", spell(name), ", but the ids so far are ",
                              taken_.has_text_ids ? "integers" : "text",
                              ". Give all as text, or all as integers."));
    }
    const bool has_valid_id = taken_.has_text_ids || name.id < options_.size.value_or(no_size);
    if (has_valid_id && name.part < options_.parts.value_or(no_size)) return;
    throw InputError(ErrorCode::invalid_id,
                     concat("The state has ", spell(name), ", but this evaluation has ",
                            has_valid_id ? concat("parts=", options_.parts.value_or(0))
                                         : concat("size=", options_.size.value_or(0)),
                            ". Ids and parts count from 0, over the whole dataset."));
  }

  void choose_rows() {
    for (const Texts& keys : taken_.tasks) {
      const auto seen =
          std::ranges::find_if(keys, [this](std::string_view key) { return has_seen(key); });
      seen_keys_.push_back(seen != keys.end() ? &*seen : nullptr);
    }
    for (const TakenPass::Row& row : taken_.rows)
      kept_.push_back(seen_keys_[row.task] == nullptr && !has_seen(row.name));
  }

  BatchSpan enter(const std::vector<RowName>& names) const {
    std::vector<std::int64_t> ids;
    std::vector<std::int64_t> parts;
    Texts texts;
    for (const RowName& name : names) {
      ids.push_back(name.id);
      parts.push_back(name.part);
      if (taken_.has_text_ids) texts.push_back(name.text);
    }
    const View id_view(ids);
    const View part_view(parts);
    const BatchIds given{&id_view, &part_view, taken_.has_text_ids ? &texts : nullptr};
    const BatchSpan batch = pass_.ledger->open_batch(given);
    pass_.ledger->enter_batch(batch, given);
    return batch;
  }

  void add_values(PassState& pass, const std::vector<bool>& kept, const BatchSpan& batch) const {
    std::vector<std::int64_t> rows;
    rows.reserve(kept.size());
    std::int64_t next = batch.first_row;
    for (const bool is_kept : kept) rows.push_back(is_kept ? next++ : next);
    pass.metrics.claim(taken_.metrics);
    for (const auto& [metric, row, state] : taken_.states) {
      if (kept[row]) pass.metrics.add_state(metric, rows[row], state);
    }
    for (const auto& [field, entries] : taken_.fields)
      pass.fields.add(field, copy_kept_rows(entries, kept), batch);
  }

  // Only the first batch that has rows can be refused, for the type of its ids.
  void add_batches() {
    if (!taken_.unrecorded.empty()) {
      const std::int64_t number = enter(taken_.unrecorded).number;
      pass_.idle_batches[number] = taken_.is_blank ? Idle::untouched : Idle::rolled_back;
    }
    std::vector<RowName> names;
    for (std::size_t row = 0; row < kept_.size(); ++row) {
      if (kept_[row]) names.push_back(taken_.rows[row].name);
    }
    const BatchSpan batch = enter(names);
    add_values(pass_, kept_, batch);
    note_origins(batch);
    pass_.has_records = pass_.has_records || !taken_.is_blank;
    pass_.doubts.insert(taken_.doubts.begin(), taken_.doubts.end());
    taken_.metrics.for_each([&](const Heading& heading, const Metric& /*metric*/) {
      pass_.discards.note_recorded(heading.name, batch.number);
    });
    for (const std::string& metric : taken_.discarded) pass_.discards.note_lost(metric);
  }

  void note_origins(const BatchSpan& batch) {
    Absorbed& absorbed = pass_.absorbed;
    std::vector<std::size_t> numbers(taken_.tasks.size());
    for (std::size_t task = 0; task < numbers.size(); ++task) {
      const Texts& keys = taken_.tasks[task];
      if (keys.empty() || seen_keys_[task] != nullptr) continue;
      numbers[task] = absorbed.tasks.size();
      absorbed.tasks.push_back(keys);
      for (const std::string& key : keys) absorbed.keys.add(key);
    }
    std::int64_t next = batch.first_row;
    for (std::size_t row = 0; row < kept_.size(); ++row) {
      if (!kept_[row]) continue;
      const auto& [name, task] = taken_.rows[row];
      absorbed.rows.emplace(name, Absorbed::Origin{next++, numbers[task]});
      absorbed.left_out.erase(name);
      absorbed.has_text_ids = taken_.has_text_ids;
    }
  }

  void note_dropped_rows() {
    Absorbed& absorbed = pass_.absorbed;
    const std::int64_t dropped = std::ranges::count(kept_, false);
    absorbed.repeats = std::min(absorbed.repeats + taken_.repeats + dropped, limits::elements);
    for (std::size_t row = 0; row < kept_.size(); ++row) {
      if (kept_[row]) continue;
      const auto& [name, task] = taken_.rows[row];
      if (seen_keys_[task] == nullptr) {
        check_copy(row);
      } else if (!has_seen(name)) {
        absorbed.left_out.try_emplace(
            name, concat("A second state with the key ", quote(*seen_keys_[task]),
                         " was dropped, but it had ", spell(name),
                         ", which the first had not. Give a state a key of its own unless it is "
                         "another try of the very same samples."));
      }
    }
  }

  // Workers that each number their samples from 0 look like the tries of one task.
  void check_copy(std::size_t row) {
    Absorbed& absorbed = pass_.absorbed;
    const RowName& name = taken_.rows[row].name;
    const auto first = absorbed.rows.find(name);
    if (options_.allow_repeats || first == absorbed.rows.end() ||
        absorbed.copies_checked >= most_copies_checked)
      return;
    ++absorbed.copies_checked;

    PassState copy{std::nullopt, std::make_unique<IdLedger>(), {0, {}}, nullptr};
    std::vector<bool> only(kept_.size());
    only[row] = true;
    add_values(copy, only, {.number = 0, .rows = 1, .live_rows = 1, .first_row = 0});
    const Selection::Suspect suspect{0, {0, static_cast<std::size_t>(first->second.row)}, {1, 0}};
    const std::span suspects(&suspect, 1);
    const std::vector<std::vector<RowDigest>> digests{digest_suspects(pass_, suspects, 0),
                                                      digest_suspects(copy, suspects, 1)};
    const TextNumbers no_texts;
    std::set<std::string> findings;
    compare_digests(suspects, digests, {Reader({}, 0), Reader({}, 1)}, {no_texts, no_texts},
                    findings);
    if (findings.empty()) return;
    absorbed.copies_checked = most_copies_checked;
    pass_.doubts.insert(
        concat("Two states have ", spell(name),
               " with other values, and only the first counts. If each worker numbers its samples "
               "by itself, give ids of the whole dataset. If a sample has several rows, number "
               "them with part=. If these are two tries of one task, absorb them under one key, or "
               "give the evaluation allow_repeats."));
  }

  PassState& pass_;
  const EvaluationOptions& options_;
  TakenPass taken_;
  /// The key that it was given has been seen.
  bool is_retry_ = false;
  /// For each task, one of its keys that had been seen, or null.
  std::vector<const std::string*> seen_keys_;
  std::vector<bool> kept_;
};

}  // namespace

bool absorb_pass(PassState& pass, const EvaluationOptions& options, ByteSpan state,
                 std::optional<std::string_view> key) {
  require_own_ids(options);
  if (key) check_name(*key, "key");
  return Absorption(pass, options, state, key).run();
}

void add_absorbed(Roster& roster, std::span<const IdsMessage> messages, const Inbox& inbox,
                  bool allow_repeats) {
  std::optional<std::string> twice;
  for (const IdsMessage& message : messages) {
    if (message.absorbed) roster.keys.add(message.absorbed->loaded_keys);
  }
  for (std::size_t source = 0; source < messages.size(); ++source) {
    const std::optional<AbsorbedMessage>& absorbed = messages[source].absorbed;
    if (!absorbed) continue;
    inbox[source].require(absorbed->repeats >= 0 && absorbed->repeats <= limits::elements,
                          "a number is out of range");
    roster.selection.repeats += absorbed->repeats;
    if (!twice) twice = roster.keys.first_shared(absorbed->keys);
    roster.keys.add(absorbed->keys);
  }
  if (!twice || allow_repeats) return;
  std::vector<int> ranks;
  for (std::size_t source = 0; source < messages.size(); ++source) {
    const std::optional<AbsorbedMessage>& absorbed = messages[source].absorbed;
    if (absorbed && (absorbed->keys.contains(*twice) || absorbed->loaded_keys.contains(*twice)))
      ranks.push_back(inbox[source].sender());
  }
  throw AgreedError(
      ErrorCode::repeated_id,
      concat("The key ", quote(*twice), " was absorbed or loaded on ", list_ranks(ranks),
             ". Give different tasks different keys on all ranks, and send every try "
             "of a task to the same rank. If the tries have the same ids, pass "
             "allow_repeats to keep the first."),
      ranks);
}

}  // namespace rankwise::detail
