#include "rankwise/evaluation/id_ledger.hpp"

#include <algorithm>

#include "rankwise/base/error.hpp"
#include "rankwise/base/text.hpp"
#include "rankwise/data/elements.hpp"

namespace rankwise::detail {

BatchSpan IdLedger::open_batch(const BatchIds& given) {
  const auto [ids, part, texts] = given;
  if (ids == nullptr) {
    throw InputError(
        ErrorCode::invalid_argument,
        "The evaluation has no plan, so batch() needs the ids of the batch's samples.");
  }
  if (ids->shape().size() != 1) {
    throw InputError(ErrorCode::invalid_shape,
                     concat("The ids have shape ", to_string(ids->shape()),
                            ". Give them in one dimension, with an id for each row."));
  }
  if (part != nullptr && !starts_with(ids->shape(), part->shape())) {
    throw InputError(
        ErrorCode::invalid_shape,
        concat("The parts have shape ", to_string(part->shape()), ", and the ids ",
               to_string(ids->shape()), ". Give one part for all rows, or one for each."));
  }
  require_integers(*ids, "ids");
  if (part != nullptr) require_integers(*part, "parts");
  const std::int64_t count = ids->size();
  const IdKind kind = texts != nullptr ? IdKind::text : IdKind::integers;
  if (count > 0 && kind_ != IdKind::none && kind != kind_) {
    throw InputError(ErrorCode::invalid_dtype,
                     "The ids are text in one batch and integers in another. Give all as text, or "
                     "all as integers.");
  }
  if (count > 0) kind_ = kind;
  return {batches_opened_++, count, count, std::exchange(rows_, rows_ + count)};
}

void IdLedger::enter_batch(const BatchSpan& /*batch*/, const BatchIds& given) {
  const auto [ids, part, texts] = given;
  const std::vector<std::int64_t> id_list = read_integers(*ids, "ids");
  const std::vector<std::int64_t> parts = read_integers(part != nullptr ? *part : View(0), "parts");
  entry_starts_.push_back(entries_.bytes().size());
  entries_.varint(id_list.size());
  for (std::size_t row = 0; row < id_list.size(); ++row) {
    texts != nullptr ? entries_.text((*texts)[row]) : entries_.integer(id_list[row]);
    entries_.integer(parts[parts.size() == 1 ? 0 : row]);
  }
  ++batches_entered_;
}

Texts IdLedger::ids_of(const BatchSpan& batch) const {
  const std::size_t start =
      entry_starts_.at(static_cast<std::size_t>(batch.number - batches_settled_));
  Reader in(entries_.bytes().subspan(start), 0);
  Texts ids(in.list_length());
  for (std::string& id : ids) {
    id = kind_ == IdKind::text ? std::string(text_of(in.blob())) : concat(in.integer());
    in.integer();  // Its part.
  }
  return ids;
}

void IdLedger::settle() {
  if (batches_settled_ == batches_entered_) return;
  const ByteSpan last = entries_.bytes().subspan(entry_starts_.back());
  last_settled_entry_.assign(last.begin(), last.end());
  batches_settled_ = batches_entered_;
  rows_ = 0;
  entries_.clear();
  entry_starts_.clear();
}

void IdLedger::write(Writer& out) const {
  out.count(static_cast<int>(kind_));
  out.count(batches_settled_);
  // An entry opens with its length, so equal first bytes are an equal first entry.
  const std::size_t size = std::min(last_settled_entry_.size(), entries_.bytes().size());
  out.flag(size > 0 && std::ranges::equal(last_settled_entry_, entries_.bytes().first(size)));
  out.count(batches_entered_ - batches_settled_);
  out.raw(entries_.bytes());
}

void IdLedger::read_batches(Reader& in, IdKind kind, Listing& listing,
                            const std::vector<std::int64_t>& idle) {
  std::int64_t number = in.count(limits::elements);
  listing.start_source(in.sender(), number);
  bool reopens = in.flag();
  ByteSpan previous_entry;
  for (std::size_t batches = in.list_length(); batches > 0; --batches) {
    const ByteSpan before = in.rest();
    const bool is_idle = std::ranges::binary_search(idle, number++);
    listing.start_batch(is_idle);
    for (std::size_t rows = in.list_length(); rows > 0; --rows) {
      in.require(kind != IdKind::none, "it has ids of no kind");
      const std::int64_t id =
          kind == IdKind::text ? listing.number_of(text_of(in.blob())) : in.integer();
      listing.add(id, in.integer());
    }
    const ByteSpan entry = before.first(before.size() - in.rest().size());
    if (std::exchange(reopens, false) || std::ranges::equal(entry, previous_entry))
      listing.mark_reopened();
    // To start again a batch that got nothing is to try it again.
    if (!is_idle) previous_entry = entry;
  }
  in.require_end();
}

void IdLedger::select(Selection& selection, Inbox& inbox, const SelectOptions& options) const {
  std::vector<IdKind> kinds;
  RankAnswers answers;
  // A row is two numbers, and each number ends in a byte below 128.
  std::int64_t numbers = 0;
  for (Reader& in : inbox) {
    const IdKind kind =
        kinds.emplace_back(static_cast<IdKind>(in.count(static_cast<int>(IdKind::text))));
    if (kind != IdKind::none) answers.add(in.sender(), kind == IdKind::text ? "text" : "integers");
    if (kind == IdKind::integers)
      numbers +=
          std::ranges::count_if(in.rest(), [](std::byte byte) { return byte < std::byte{128}; });
  }
  const Settled& settled = options.settled;
  const bool were_text = settled.texts.size() > 0;
  const bool had_ids = were_text || !settled.rows.empty() || !settled.unrecorded.empty();
  const IdKind other = were_text ? IdKind::integers : IdKind::text;
  if (!answers.unanimous() || (had_ids && std::ranges::count(kinds, other) > 0)) {
    const std::string_view before = were_text ? "; text" : "; integers";
    throw AgreedError(ErrorCode::invalid_id,
                      concat("The ids are ", answers.summary(),
                             had_ids ? concat(before, " in what was flushed or loaded") : "",
                             ". Give all as text, or all as integers."),
                      answers.ranks());
  }

  Listing listing(options);
  listing.reserve(static_cast<std::size_t>(numbers / 2));
  for (std::size_t source = 0; source < inbox.size(); ++source)
    read_batches(inbox[source], kinds[source], listing, options.idle_batches[source]);
  selection = std::move(listing).select(/*under_plan=*/false);
}

}  // namespace rankwise::detail
