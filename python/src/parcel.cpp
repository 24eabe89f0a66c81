#include "parcel.hpp"

#include <algorithm>
#include <tuple>

#include "rankwise/base/error.hpp"
#include "rankwise/base/text.hpp"

namespace rankwise::python {
namespace {

using detail::BorrowedRows;
using detail::RowsAccess;

constexpr const char* plain_name = "values";
constexpr std::uint8_t parcel_mark = 0xFE;

using Contents = std::map<std::string, BorrowedRows>;

bool is_parcel(const BorrowedRows& rows) {
  return rows.size() == 1 && rows.type && rows.type->form == RowType::Form::text &&
         detail::text_of(rows.data).starts_with(static_cast<char>(parcel_mark));
}

Contents open(const BorrowedRows& rows, int sender) {
  if (!is_parcel(rows)) return {{plain_name, rows}};
  detail::Reader in(rows.data.subspan(1), sender);
  Contents contents;
  while (contents.empty() || !in.rest().empty()) {
    const std::string name(in.text());
    contents.emplace(name, RowsAccess::borrow(in));
  }
  return contents;
}

std::int64_t length_of(const Contents& contents) {
  return contents.empty() ? 0 : contents.begin()->second.size();
}

std::string layout_of(const Contents& contents) {
  std::string names;
  for (const auto& [name, rows] : contents) names += (names.empty() ? "" : " and ") + name;
  return names;
}

}  // namespace

Rows pack(NamedRows lists) {
  if (lists.size() == 1 && lists.contains(plain_name)) return std::move(lists.begin()->second);
  detail::Writer out;
  out.byte(parcel_mark);
  for (const auto& [name, rows] : lists) {
    out.text(name);
    RowsAccess::write(out, rows);
  }
  return RowsAccess::of_one_text(out.take());
}

Unpacked unpack(std::span<const BorrowedRows> by_rank) {
  Unpacked all;
  std::vector<Contents> opened;
  detail::RankAnswers layouts;
  for (const BorrowedRows& rows : by_rank) {
    const auto rank = static_cast<int>(opened.size());
    const Contents& contents = opened.emplace_back(open(rows, rank));
    all.counts.push_back(length_of(contents));
    if (all.counts.back() > 0) layouts.add(rank, layout_of(contents));
  }
  if (!layouts.unanimous()) {
    throw AgreedError(ErrorCode::type_conflict,
                      detail::concat("The values of a gather differ in kind: ", layouts.summary(),
                                     ". Give the same keys and kinds on every rank."),
                      layouts.ranks());
  }

  // A rank without rows may hold anything, so it sets the names only if all are without. Then an
  // empty list, which tells nothing, comes last.
  const auto model = std::ranges::max_element(opened, {}, [](const Contents& contents) {
    return std::tuple(length_of(contents), !contents.contains(plain_name), contents.size());
  });
  for (const auto& [name, rows] : *model) all.lists[name];
  for (auto& [name, rows] : all.lists) {
    std::vector<BorrowedRows> lists;
    lists.reserve(opened.size());
    for (Contents& contents : opened) lists.push_back(std::move(contents[name]));
    rows = RowsAccess::join(lists, name);
  }
  return all;
}

}  // namespace rankwise::python
