#include <array>

#include "rankwise/base/text.hpp"
#include "rankwise/evaluation/evaluation.hpp"
#include "rankwise/evaluation/pass_state.hpp"

namespace rankwise {

using detail::concat;
using detail::PassState;
using Inputs = detail::Backlog::Inputs;

std::int64_t Batch::size() const { return batch_->span.rows; }

void Batch::check_leading_dimension(std::string_view name, const View& values) const {
  if (!values.shape().empty() && values.shape()[0] == size()) return;
  throw InputError(
      ErrorCode::invalid_shape,
      concat(detail::quote(name), " has shape ", to_string(values.shape()), ", but the batch has ",
             detail::counted(size(), "row"), ". Give an entry for each row",
             values.shape().empty()
                 ? ": one number for the batch has any filler mixed into it."
                 : ", in the first dimension. Several rows for a sample need part=."));
}

void Batch::check_length(std::string_view name, std::int64_t length) const {
  detail::check_name(name, "field");
  if (length == size()) return;
  throw InputError(ErrorCode::invalid_shape,
                   concat(detail::quote(name), " has length ", length, ", but the batch has ",
                          detail::counted(size(), "row"), ". Give an entry for each row."));
}

void Batch::record(const detail::VerbCall& call) {
  check_leading_dimension(call.name, call.samples());
  if (call.shard) {
    throw InputError(ErrorCode::invalid_argument,
                     concat(detail::quote(call.name),
                            " was given a shard, but an evaluation tells replicas by their rows. "
                            "Give it allow_repeats, or a plan and a shard."));
  }
  PassState& pass = batch_->pass();
  if (call.says_nothing()) return;
  if (pass.loaded) pass.loaded->metrics.check_verb(call.name, call.verb);
  pass.backlog.make_room(call.inputs);
  pass.metrics.claim(call);
  pass.backlog.add(call.name, call.inputs,
                   [&pass, span = batch_->span, call](std::string_view name, Inputs arrived) {
                     if (pass.ledger->knows_filler()) {
                       pass.metrics.fold(call.with(name, arrived), span);
                     } else {
                       pass.metrics.set_aside(call.with(name, arrived), span);
                     }
                   });
}

std::optional<RowType> Batch::check_field(std::string_view name, const Rows& entries) const {
  check_length(name, entries.size());
  batch_->pass().fields.check(name, entries.type(), batch_->span);
  return entries.type();
}

std::optional<RowType> Batch::check_field(std::string_view name, const View& entries) const {
  detail::check_name(name, "field");
  check_leading_dimension(name, entries);
  const RowType type{.dtype = entries.dtype(), .dimensions = entries.shape().size() - 1};
  batch_->pass().fields.check(name, type, batch_->span);
  return type;
}

std::optional<RowType> Batch::check_field(std::string_view name,
                                          const std::vector<View>& entries) const {
  check_length(name, std::ssize(entries));
  std::optional<RowType> type;
  for (std::size_t row = 0; row < entries.size(); ++row) {
    const RowType its_type{.dtype = entries[row].dtype(),
                           .dimensions = entries[row].shape().size()};
    if (type && *type != its_type) {
      throw InputError(
          ErrorCode::type_conflict,
          concat("Row ", row, " of ", detail::quote(name), " holds ", to_string(its_type),
                 ", but those before it hold ", to_string(*type), ". Convert them to one type."));
    }
    type = its_type;
  }
  batch_->pass().fields.check(name, type, batch_->span);
  return type;
}

void Batch::collect(std::string_view name, const Rows& entries) {
  const std::optional<RowType> type = check_field(name, entries);
  PassState& pass = batch_->pass();
  pass.fields.claim(name, type, batch_->span);
  pass.fields.fill(name, entries, batch_->span);
}

void Batch::collect_array(std::string_view name, const View& entries) {
  const std::optional<RowType> type = check_field(name, entries);
  if (entries.transfer() == nullptr) {
    collect(name, Rows(entries));
    return;
  }
  PassState& pass = batch_->pass();
  const std::array inputs{&entries};
  pass.backlog.make_room(inputs);
  pass.fields.claim(name, type, batch_->span);
  pass.backlog.add(name, inputs,
                   [&pass, span = batch_->span](std::string_view field, Inputs arrived) {
                     pass.fields.fill(field, *arrived[0], span);
                   });
}

void Batch::collect_arrays(std::string_view name, const std::vector<View>& entries) {
  const std::optional<RowType> type = check_field(name, entries);
  std::vector<const View*> inputs;
  inputs.reserve(entries.size());
  for (const View& entry : entries) inputs.push_back(&entry);
  PassState& pass = batch_->pass();
  pass.backlog.make_room(inputs);
  pass.fields.claim(name, type, batch_->span);
  pass.backlog.add(name, inputs,
                   [&pass, span = batch_->span](std::string_view field, Inputs arrived) {
                     Rows rows;
                     for (const View* row : arrived) rows.push_back(*row);
                     pass.fields.fill(field, rows, span);
                   });
}

}  // namespace rankwise
