#include <array>

#include "rankwise/base/text.hpp"
#include "rankwise/evaluation/evaluation.hpp"
#include "rankwise/evaluation/records.hpp"

namespace rankwise {

using detail::concat;
using detail::Records;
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

void Batch::record(const detail::Recording& recording) {
  check_leading_dimension(recording.name, recording.samples());
  if (recording.shard) {
    throw InputError(ErrorCode::invalid_argument,
                     concat(detail::quote(recording.name),
                            " was given a shard, but an evaluation tells replicas by their rows. "
                            "Give it allow_repeats, or a plan and a shard."));
  }
  Records& records = batch_->records();
  if (recording.says_nothing()) return;
  if (records.loaded) records.loaded->metrics.check_verb(recording.name, recording.verb);
  records.backlog.make_room(recording.inputs);
  records.metrics.claim(recording);
  records.backlog.add(
      recording.name, recording.inputs,
      [&records, span = batch_->span, recording](std::string_view name, Inputs arrived) {
        if (records.ledger->knows_filler()) {
          records.metrics.fold(recording.with(name, arrived), span);
        } else {
          records.metrics.set_aside(recording.with(name, arrived), span);
        }
      });
}

std::optional<RowType> Batch::check_field(std::string_view name, const Rows& entries) const {
  check_length(name, entries.size());
  batch_->records().fields.check(name, entries.type(), batch_->span);
  return entries.type();
}

std::optional<RowType> Batch::check_field(std::string_view name, const View& entries) const {
  detail::check_name(name, "field");
  check_leading_dimension(name, entries);
  const RowType type{.dtype = entries.dtype(), .dimensions = entries.shape().size() - 1};
  batch_->records().fields.check(name, type, batch_->span);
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
  batch_->records().fields.check(name, type, batch_->span);
  return type;
}

void Batch::collect(std::string_view name, const Rows& entries) {
  const std::optional<RowType> type = check_field(name, entries);
  Records& records = batch_->records();
  records.fields.claim(name, type, batch_->span);
  records.fields.fill(name, entries, batch_->span);
}

void Batch::collect_array(std::string_view name, const View& entries) {
  const std::optional<RowType> type = check_field(name, entries);
  if (entries.transfer() == nullptr) {
    collect(name, Rows(entries));
    return;
  }
  Records& records = batch_->records();
  const std::array inputs{&entries};
  records.backlog.make_room(inputs);
  records.fields.claim(name, type, batch_->span);
  records.backlog.add(name, inputs,
                      [&records, span = batch_->span](std::string_view field, Inputs arrived) {
                        records.fields.fill(field, *arrived[0], span);
                      });
}

void Batch::collect_arrays(std::string_view name, const std::vector<View>& entries) {
  const std::optional<RowType> type = check_field(name, entries);
  std::vector<const View*> inputs;
  inputs.reserve(entries.size());
  for (const View& entry : entries) inputs.push_back(&entry);
  Records& records = batch_->records();
  records.backlog.make_room(inputs);
  records.fields.claim(name, type, batch_->span);
  records.backlog.add(name, inputs,
                      [&records, span = batch_->span](std::string_view field, Inputs arrived) {
                        Rows rows;
                        for (const View* row : arrived) rows.push_back(*row);
                        records.fields.fill(field, rows, span);
                      });
}

}  // namespace rankwise
