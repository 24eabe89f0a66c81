#include "rankwise/evaluation/assembly.hpp"

#include <algorithm>
#include <set>

#include "rankwise/base/error.hpp"
#include "rankwise/base/text.hpp"

namespace rankwise::detail {

Assembly::Assembly(std::vector<Source> sources, Faults faults) : sources_(std::move(sources)) {
  std::set<std::string> names;
  for (const Source& source : sources_) {
    for (const auto& [name, summary] : source.fields.summaries) names.insert(name);
  }
  for (const std::string& name : names) add_field(name, faults);
}

void Assembly::add_field(const std::string& name, Faults faults) {
  const RowsSummary none;
  std::vector<HeldRows> held;
  RankAnswers gaps;
  for (const Source& source : sources_) {
    const auto found = source.fields.summaries.find(name);
    const RowsSummary& summary = found != source.fields.summaries.end() ? found->second : none;
    held.push_back({source.rank, &summary});
    if (summary.size == source.rows_owed) continue;
    gaps.add(source.rank, concat(summary.size, " of ", counted(source.rows_owed, "row"),
                                 source.is_snapshot ? " in the snapshot" : ""));
  }
  std::optional<Schema> schema = agree_on_schema(held, quote(name));
  if (gaps.empty()) {
    schemas_.emplace(name, std::move(schema));
  } else if (faults == Faults::raise) {
    throw AgreedError(ErrorCode::incomplete_field,
                      concat(quote(name), " was collected for only ", gaps.summary(),
                             ". Collect it in every batch, or drop it, and any metric of that "
                             "name, with discard(name) on every rank."),
                      gaps.ranks());
  }
}

bool Assembly::has_entries() const {
  return !schemas_.empty() &&
         std::ranges::any_of(sources_, [](const Source& source) { return source.rows_owed > 0; });
}

void Assembly::read_rows(std::size_t source, Reader& in) {
  FieldRows& fields = sources_[source].fields;
  for (const auto& [name, summary] : fields.summaries)
    fields.rows.emplace(name, borrowed_.emplace_back(borrow_rows(in, summary)));
}

Fields::Map Assembly::assemble(std::span<const Selection::Pick> picks) const {
  Fields::Map assembled;
  for (const auto& [name, schema] : schemas_) {
    std::vector<const RowSlices*> by_source;
    for (const Source& source : sources_) {
      const auto found = source.fields.rows.find(name);
      by_source.push_back(found != source.fields.rows.end() ? &found->second : nullptr);
    }
    RowSlices ordered;
    for (const Selection::Pick& pick : picks)
      ordered.add_row_of(*by_source[pick.source], pick.index);
    assembled.emplace(name, ordered.copy(schema));
  }
  return assembled;
}

}  // namespace rankwise::detail
