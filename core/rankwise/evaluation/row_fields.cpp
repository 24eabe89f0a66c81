#include "rankwise/evaluation/row_fields.hpp"

#include <algorithm>

#include "rankwise/base/error.hpp"
#include "rankwise/base/text.hpp"
#include "rankwise/data/rows_wire.hpp"

namespace rankwise::detail {

void RowFields::check(std::string_view name, const std::optional<RowType>& type,
                      const BatchSpan& batch) const {
  const auto found = fields_.find(name);
  if (found == fields_.end()) {
    if (closed_) {
      throw InputError(ErrorCode::incomplete_field,
                       concat(quote(name),
                              " was not collected for the rows that are flushed or loaded. Collect "
                              "it in every batch, from the first."));
    }
    check_room_for_name(fields_.size(), name);
    return;
  }
  const Field& field = found->second;
  if (field.by_batch.contains(batch.number)) {
    throw InputError(ErrorCode::invalid_name,
                     concat(quote(name),
                            " was collected for this batch already. Use another name, "
                            "or give a sample several rows with part=."));
  }
  if (field.type && type && *field.type != *type && batch.live_rows > 0) {
    throw InputError(ErrorCode::type_conflict,
                     concat(quote(name), " holds ", to_string(*field.type), ", but this batch has ",
                            to_string(*type), ". Convert every batch to one type."));
  }
}

void RowFields::claim(std::string_view name, const std::optional<RowType>& type,
                      const BatchSpan& batch) {
  Field& field =
      fields_.try_emplace(std::string(name), Field{RowsAccess::empty_of(type)}).first->second;
  if (batch.live_rows > 0) field.type = type;
  field.by_batch.emplace(batch.number, Stretch{batch});
}

void RowFields::fill(std::string_view name, const Rows& rows, const BatchSpan& batch) {
  Field& field = fields_.find(name)->second;
  field.by_batch.at(batch.number).first_entry = field.entries.size();
  for (std::int64_t row = 0; row < batch.live_rows; ++row)
    RowsAccess::copy_row(field.entries, rows, row);
}

void RowFields::settle(const std::optional<FieldTypes>& kept_types) {
  for (const auto& [name, type] : kept_types ? *kept_types : types())
    fields_[name] = {RowsAccess::empty_of(type), type};
  closed_ = closed_ || kept_types.has_value();
}

FieldTypes RowFields::types() const {
  FieldTypes all;
  for (const auto& [name, field] : fields_) all.emplace(name, field.type);
  return all;
}

std::vector<std::int64_t> RowFields::Field::entries_of(const std::vector<bool>& kept) const {
  std::vector<std::int64_t> chosen;
  for (const auto& [number, stretch] : by_batch) {
    if (!stretch.first_entry) continue;
    for (std::int64_t i = 0; i < stretch.batch.live_rows; ++i) {
      // A row lies past the end if its rank is a replica, or its ids never came from their device.
      const auto row = static_cast<std::size_t>(stretch.batch.first_row + i);
      if (row < kept.size() && kept[row]) chosen.push_back(*stretch.first_entry + i);
    }
  }
  return chosen;
}

void RowFields::write_summaries(Writer& out, const std::vector<bool>& kept) const {
  out.varint(fields_.size());
  for (const auto& [name, field] : fields_) {
    out.text(name);
    RowsSummary{0, field.entries.type(), std::ssize(field.entries_of(kept))}.write(out);
  }
}

void RowFields::write_rows(Writer& out, const std::vector<bool>& kept) const {
  for (const auto& [name, field] : fields_)
    RowsAccess::write(out, field.entries, field.entries_of(kept));
}

}  // namespace rankwise::detail
