#include "rankwise/evaluation/row_fields.hpp"

#include "rankwise/base/error.hpp"
#include "rankwise/base/text.hpp"

namespace rankwise::detail {
namespace {

std::optional<Schema> schema_with(const Rows& entries, const std::optional<Schema>& so_far,
                                  std::string_view field) {
  const std::optional<Schema> given = schema_of(entries);
  if (!given || !so_far) return given ? given : so_far;
  std::optional<Schema> common = common_schema(*so_far, *given);
  if (common) return common;
  throw InputError(ErrorCode::type_conflict,
                   concat(quote(field), " holds ", to_string(*so_far), ", but this batch has ",
                          to_string(*given), ". Convert every batch to one type."));
}

}  // namespace

void FieldRows::add(const std::string& name, const std::optional<Schema>& schema,
                    RowSlices slices) {
  summaries.emplace(name, RowsSummary{schema, slices.size()});
  rows.emplace(name, std::move(slices));
}

void FieldRows::write_bodies(Rope& out) const {
  for (const auto& [name, summary] : summaries) {
    if (summary.schema) rows.at(name).write_body(out, *summary.schema);
  }
}

void RowFields::check_new_field(std::string_view name, std::size_t in_use) const {
  if (closed_) {
    throw InputError(ErrorCode::incomplete_field,
                     concat(quote(name),
                            " was not collected for the rows that are flushed or loaded. Collect "
                            "it in every batch, from the first."));
  }
  check_room_for_name(in_use, name);
}

void RowFields::check(const ByField<Rows>& fields) const {
  std::size_t in_use = fields_.size();
  for (const auto& [name, entries] : fields) {
    const auto found = fields_.find(name);
    if (found == fields_.end()) {
      check_new_field(name, in_use++);
    } else if (!entries.empty()) {
      schema_with(entries, found->second.schema, name);
    }
  }
}

void RowFields::add(std::string_view name, const Rows& entries, const BatchSpan& batch) {
  auto found = fields_.find(name);
  if (found == fields_.end()) {
    check_new_field(name, fields_.size());
    found = fields_.emplace(name, Field()).first;
  }
  Field& field = found->second;
  if (field.by_batch.contains(batch.number)) {
    throw InputError(ErrorCode::invalid_name,
                     concat(quote(name),
                            " was collected for this batch already. Use another name, "
                            "or give a sample several rows with part=."));
  }
  if (batch.live_rows > 0) field.schema = schema_with(entries, field.schema, name);
  field.by_batch.emplace(batch.number, Entries{batch, entries});
}

void RowFields::roll_back(const BatchSpan& batch) {
  for (auto named = fields_.begin(); named != fields_.end();) {
    Field& field = named->second;
    const bool had_it = field.by_batch.erase(batch.number) > 0;
    // The batch may have failed for its type, which must not bind the next try.
    if (had_it) field.schema = field.settled_schema;
    for (auto entry = field.by_batch.begin(); had_it && entry != field.by_batch.end(); ++entry) {
      const std::optional<Schema> given = schema_of(entry->second.rows);
      if (given && entry->second.batch.live_rows > 0)
        field.schema = common_schema(field.schema.value_or(*given), *given);
    }
    named = had_it && field.by_batch.empty() && !closed_ ? fields_.erase(named) : std::next(named);
  }
}

void RowFields::settle(const std::optional<Schemas>& kept) {
  const Schemas later = kept ? *kept : schemas();
  fields_.clear();
  for (const auto& [name, schema] : later) fields_[name] = {schema, schema};
  closed_ = closed_ || kept.has_value();
}

Schemas RowFields::schemas() const {
  Schemas all;
  for (const auto& [name, field] : fields_) all.emplace(name, field.schema);
  return all;
}

FieldRows RowFields::select(const std::vector<bool>& kept) const {
  FieldRows selected;
  for (const auto& [name, field] : fields_) {
    std::optional<Schema> schema = field.schema;
    RowSlices slices;
    for (const auto& [number, entries] : field.by_batch) {
      // Even a batch without rows tells the type, if nothing else does.
      if (!schema) schema = schema_of(entries.rows);
      // Only local() gets here before a device has delivered.
      if (!RowStore::of(entries.rows).arriving().empty()) continue;
      for (std::int64_t i = 0; i < entries.batch.live_rows; ++i) {
        // A row lies past the end if its rank is a replica, or its ids never came from their
        // device.
        const auto row = static_cast<std::size_t>(entries.batch.first_row + i);
        if (row < kept.size() && kept[row]) slices.add(entries.rows, i, 1);
      }
    }
    selected.add(name, schema, std::move(slices));
  }
  return selected;
}

}  // namespace rankwise::detail
