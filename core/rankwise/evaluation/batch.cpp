#include "rankwise/base/text.hpp"
#include "rankwise/evaluation/evaluation.hpp"
#include "rankwise/evaluation/pass_state.hpp"
#include "rankwise/metrics/sample_verbs.hpp"

namespace rankwise {

using detail::concat;
using detail::PassState;
using Inputs = detail::Backlog::Inputs;

const detail::OpenBatch& Batch::open() const {
  if (!batch_) detail::raise_moved_from("Batch");
  return *batch_;
}

std::int64_t Batch::size() const { return open().span.rows; }

void Batch::check_leading_dimension(std::string_view name, const View& values) const {
  if (!values.shape().empty() && values.shape()[0] == size()) return;
  throw InputError(
      ErrorCode::invalid_shape,
      concat(detail::quote(name), " has shape ", to_string(values.shape()), ", but the batch has ",
             detail::counted(size(), "row"), ". Give an entry for each row",
             values.shape().empty()
                 ? ", computed from that row alone: one number for the batch has any filler mixed "
                   "into it."
                 : ", in the first dimension. Several rows for a sample need part=."));
}

void Batch::record(const detail::VerbCall& call) {
  if (call.step) {
    throw InputError(
        ErrorCode::invalid_argument,
        concat(detail::quote(call.name), " is ", to_string(call.verb),
               ", which belongs to steps and not to samples. Record it on a Metrics."));
  }
  check_leading_dimension(call.name, call.samples());
  if (size() > 0 && call.verb.shape.size() == call.samples().shape().size()) {
    throw InputError(ErrorCode::invalid_shape,
                     concat("The shape= of ", detail::quote(call.name), " covers all of ",
                            to_string(call.samples().shape()),
                            ", but the first dimension is the batch's rows. Give values for each "
                            "row, and leave that dimension out of shape=."));
  }
  if (call.shard) {
    throw InputError(ErrorCode::invalid_argument,
                     concat(detail::quote(call.name),
                            " was given a shard, but an evaluation tells replicas by their rows. "
                            "Give it allow_repeats, or a plan and a shard. Ranks with different "
                            "pieces of a sample need different part=."));
  }
  detail::check_if_by_sample(call);
  PassState& pass = batch_->pass();
  if (call.says_nothing()) {
    skip();
    return;
  }
  if (pass.loaded) pass.loaded->metrics.check_verb(call.name, call.verb);
  pass.backlog.make_room(call.inputs);
  pass.metrics.claim(call);
  pass.discards.note_recorded(call.name, batch_->span.number);
  pass.note_records(batch_->span);
  pass.backlog.add(call.name, call.inputs,
                   [&pass, span = batch_->span, call](std::string_view name, Inputs arrived) {
                     pass.metrics.add(call.with(name, arrived), span, *pass.ledger);
                   });
}

void Batch::collect(std::string_view name, const Rows& entries) {
  detail::check_name(name, "field");
  if (entries.size() != size()) {
    throw InputError(ErrorCode::invalid_shape,
                     concat(detail::quote(name), " has length ", entries.size(),
                            ", but the batch has ", detail::counted(size(), "row"),
                            ". Give an entry for each row. Several rows for a sample need part=."));
  }
  PassState& pass = batch_->pass();
  const std::vector<const View*> arriving = detail::RowStore::of(entries).arriving();
  if (!arriving.empty()) pass.backlog.make_room(arriving);
  pass.fields.add(name, entries, batch_->span);
  pass.note_records(batch_->span);
  if (arriving.empty()) return;
  pass.backlog.add(name, arriving, [entries](std::string_view /*name*/, Inputs /*arrived*/) {
    detail::RowStore::of(entries).await_arrivals();
  });
}

void Batch::discard() {
  PassState& pass = open().pass();
  const detail::BatchSpan& span = batch_->span;
  if (!pass.idle_batches.contains(span.number)) {
    pass.backlog.drain();
    pass.metrics.roll_back(span);
    pass.fields.roll_back(span);
  }
  pass.idle_batches[span.number] = detail::Idle::rolled_back;
}

void Batch::skip() { open().pass().note_records(batch_->span); }

}  // namespace rankwise
