#include "rankwise/evaluation/assembly.hpp"

#include <algorithm>

#include "rankwise/base/error.hpp"
#include "rankwise/base/text.hpp"

namespace rankwise::detail {

void Assembly::add_source(Reader& in, std::int64_t rows, bool is_snapshot) {
  std::string_view name;
  for (std::size_t left = in.list_length(); left > 0; --left) {
    name = in.name_after(name);
    fields_[std::string(name)].summaries.emplace(sources_.size(), RowsSummary::read(in));
  }
  sources_.push_back({in.sender(), rows, is_snapshot});
}

void Assembly::check(Faults faults) {
  for (auto& [name, field] : fields_) {
    std::vector<RowsSummary> held;
    RankAnswers gaps;
    for (std::size_t index = 0; index < sources_.size(); ++index) {
      const Source& source = sources_[index];
      const auto found = field.summaries.find(index);
      held.push_back(found != field.summaries.end() ? found->second : RowsSummary{source.rank});
      if (held.back().size == source.rows) continue;
      gaps.add(source.rank, concat(held.back().size, " of ", counted(source.rows, "row"),
                                   source.is_snapshot ? " in the snapshot" : ""));
    }
    field.type = agree_on_type(held, quote(name));
    field.complete = gaps.empty();
    field.rows.resize(sources_.size());
    if (field.complete || faults == Faults::leave_out) continue;
    throw AgreedError(ErrorCode::incomplete_field,
                      concat(quote(name), " was collected for only ", gaps.summary(),
                             ". Collect it in every batch, or drop it with discard(name)."),
                      gaps.ranks());
  }
}

bool Assembly::has_entries() const {
  return !fields_.empty() &&
         std::ranges::any_of(sources_, [](const Source& source) { return source.rows > 0; });
}

FieldTypes Assembly::types() const {
  FieldTypes all;
  for (const auto& [name, field] : fields_) all.emplace(name, field.type);
  return all;
}

void Assembly::read_rows(std::size_t source, Reader& in) {
  for (auto& [name, field] : fields_) {
    const auto summary = field.summaries.find(source);
    if (summary == field.summaries.end()) continue;
    const BorrowedRows& rows = field.rows[source] = RowsAccess::borrow(in);
    in.require(rows.type == summary->second.type && rows.size() == summary->second.size,
               "its rows are not those that it announced");
  }
}

Fields::Map Assembly::assemble(std::span<const Selection::Pick> picks) const {
  Fields::Map assembled;
  for (const auto& [name, field] : fields_) {
    if (!field.complete) continue;
    Rows ordered = RowsAccess::with_room_for(field.type, field.rows);
    for (const Selection::Pick& pick : picks)
      RowsAccess::copy_row(ordered, field.rows[pick.source], pick.index);
    assembled.emplace(name, std::move(ordered));
  }
  return assembled;
}

}  // namespace rankwise::detail
