#include "rankwise/data/row_landing.hpp"

#include "rankwise/data/row_slices.hpp"

namespace rankwise::detail {
namespace {

// Gives records of one column that column, and returns the store that has the elements.
RowStore& add_only_column(Rows& rows, const Schema& schema) {
  RowStore& store = RowStore::to_change(rows);
  if (schema.columns.empty()) return store;
  const auto& [name, key, inner] = schema.columns.front();
  store.columns.push_back({name, empty_rows(inner), key});
  return add_only_column(store.columns.back().rows, inner);
}

}  // namespace

bool is_one_block(const std::optional<Schema>& schema) {
  if (!schema) return false;
  const Schema* inner = &*schema;
  while (inner->columns.size() == 1) inner = &inner->columns.front().schema;
  return inner->columns.empty() && inner->type.form != RowType::Form::objects;
}

std::optional<Landing> prepare_landing(std::span<RowsOpening> openings) {
  std::vector<RowsSummary> summaries;
  summaries.reserve(openings.size());
  std::vector<HeldRows> held;
  for (RowsOpening& opening : openings)
    held.push_back({opening.in.sender(), &summaries.emplace_back(RowsSummary::read(opening.in))});
  const std::optional<Schema> schema = agree_on_schema(held, "a gather");
  if (!schema || !is_one_block(schema)) return std::nullopt;

  Landing landing{empty_rows(*schema)};
  RowStore& store = add_only_column(landing.rows, *schema);
  std::vector<std::size_t>& sizes = landing.sizes;
  for (auto& [in, to_come] : openings) {
    const std::int64_t rows = summaries[sizes.size()].size;
    const auto most = static_cast<std::size_t>(in.rest().size() + to_come);
    landing.counts.push_back(rows);
    sizes.push_back(read_extents(in, store, rows, most));
    in.require(sizes.back() == in.rest().size() + to_come, "its rows do not end with it");
  }
  store.owned.expect(store.ends.empty() ? 0 : store.ends.back());
  landing.block = &store.owned;
  return landing;
}

}  // namespace rankwise::detail
