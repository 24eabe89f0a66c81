#include "rankwise/evaluation/coverage.hpp"

#include <algorithm>

#include "rankwise/base/text.hpp"

namespace rankwise::detail {
namespace {

constexpr std::int64_t only_part = 0;

// "id 3", "ids 0, 2 to 7".
std::string list_ids(const Indices& ids) {
  const std::string_view noun = ids.size() == 1 ? "id " : "ids ";
  constexpr std::int64_t most_examined = 100'000;
  const std::int64_t examined =
      std::min(ids.size(), ids.is_text() ? std::int64_t{most_listed} : most_examined);
  if (!ids.is_text())
    return concat(noun, list_numbers(std::vector<std::int64_t>(ids.begin(),
                                                               Indices::Iterator(&ids, examined)),
                                     ids.size()));
  std::string listed(noun);
  for (std::int64_t i = 0; i < examined; ++i)
    listed += concat(i == 0 ? "" : ", ", quote(ids.text(i)));
  return examined < ids.size() ? concat(listed, " and ", ids.size() - examined, " more") : listed;
}

// A sample that was seen may still lack records or parts. The lists are text if the ids are.
void list_gaps(Coverage& coverage, const RowSet& rows, const RowSet& idle, const IdNames& names,
               const EvaluationOptions& options) {
  RowSet unrecorded;
  idle.for_each([&](std::int64_t id, std::int64_t part) {
    if (!rows.contains(id, part)) unrecorded.add(id, only_part);
  });
  // Those that are whole, and those that are known not to be for want of records.
  RowSet explained = unrecorded;
  RowSet short_of_parts;
  rows.for_each_run([&](std::int64_t first, std::int64_t end, std::span<const std::int64_t> parts) {
    if (std::ssize(parts) >= options.parts.value_or(1)) {
      explained.add(first, end, {&only_part, 1});
      return;
    }
    for (std::int64_t id = first; id < end; ++id) {
      if (!unrecorded.contains(id)) short_of_parts.add(id, only_part);
    }
  });

  const std::optional<std::int64_t> size = size_in(options);
  coverage.missing = size && !names.are_text() ? explained.absent(*size)
                                               : SortedRows::of(short_of_parts, names).samples();
  coverage.unrecorded = SortedRows::of(unrecorded, names).samples();
}

}  // namespace

std::optional<std::int64_t> size_in(const EvaluationOptions& options) {
  return options.plan ? options.plan->size() : options.size;
}

std::string text_of_size(std::optional<std::int64_t> size) {
  return size ? concat("size=", *size) : "size=unknown";
}

void find_coverage(Coverage& coverage, const RowSet& rows, const RowSet& idle, const IdNames& names,
                   const EvaluationOptions& options) {
  const std::optional<std::int64_t> size = size_in(options);
  coverage.samples = rows.samples();
  if (options.parts || !idle.empty() || names.are_text()) {
    list_gaps(coverage, rows, idle, names, options);
  } else if (size) {
    coverage.missing = rows.absent(*size);
  }
  const bool lacks_none = coverage.missing.empty() && coverage.unrecorded.empty();
  if (size || !lacks_none) coverage.complete = lacks_none && coverage.samples == size;
}

void check_coverage(const Coverage& coverage, const EvaluationOptions& options,
                    const std::vector<int>& unfinished_ranks) {
  if (options.allow_missing) return;
  const Indices& missing = coverage.missing;
  const std::optional<std::int64_t> size = size_in(options);
  // Which text ids are missing is unknown, but not how many.
  const std::int64_t unseen = size.value_or(0) - coverage.samples - coverage.unrecorded.size();
  if (missing.empty() && unseen <= 0) return;

  std::string found = concat("No rank saw ", missing.empty() ? unseen : missing.size(), " of ",
                             counted(size.value_or(coverage.samples), "sample"));
  if (options.parts && !missing.empty())
    found += concat(" with all ", *options.parts, " of their parts");
  if (!missing.empty()) found += concat(": ", list_ids(missing));
  if (options.parts && !missing.empty())
    found += ". Each part is a row, so leave out parts if one row holds all of a sample's values";
  throw AgreedError(ErrorCode::missing_ids,
                    concat(found, ". ",
                           unfinished_ranks.empty() ? ""
                                                    : concat("The plan has more batches for ",
                                                             list_ranks(unfinished_ranks), ". "),
                           "Evaluate every batch, with drop_last off; or, for a result over the "
                           "rows that there are, finish with allow_missing."),
                    unfinished_ranks);
}

std::string unrecorded_warning(const Coverage& coverage) {
  return concat(
      "Nothing was recorded for ", counted(coverage.unrecorded.size(), "sample"),
      " whose batch was started (", list_ids(coverage.unrecorded),
      "), so the result leaves them out. Record on that same batch before finish(), or resume from "
      "save(), which does them again. If a batch is meant to get nothing, call skip() on it.");
}

}  // namespace rankwise::detail
