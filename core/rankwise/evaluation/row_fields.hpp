#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "rankwise/data/rows.hpp"
#include "rankwise/evaluation/ledger.hpp"

namespace rankwise::detail {

using FieldTypes = std::map<std::string, std::optional<RowType>>;

/// The rows that one rank has collected, by field.
class RowFields {
 public:
  /// Raises an InputError if the batch cannot have such entries.
  void check(std::string_view name, const std::optional<RowType>& type,
             const BatchSpan& batch) const;
  /// Makes a place for entries that check() has accepted.
  void claim(std::string_view name, const std::optional<RowType>& type, const BatchSpan& batch);
  /// `rows` has an entry for each row of the batch.
  void fill(std::string_view name, const Rows& rows, const BatchSpan& batch);
  void discard(std::string_view name) { fields_.erase(std::string(name)); }
  bool empty() const { return fields_.empty(); }

  /// Frees the rows, which are settled. If any were kept, `kept_types` has their fields, and later
  /// rows can have no others.
  void settle(const std::optional<FieldTypes>& kept_types);
  FieldTypes types() const;

  /// Each field's name and the summary of its kept rows; and then those rows, in the rank's order.
  void write_summaries(Writer& out, const std::vector<bool>& kept) const;
  void write_rows(Writer& out, const std::vector<bool>& kept) const;

 private:
  struct Stretch {
    BatchSpan batch;
    std::optional<std::int64_t> first_entry{};  // Once it is filled.
  };
  struct Field {
    Rows entries;
    std::optional<RowType> type{};  // Once a batch with rows has claimed a place.
    std::map<std::int64_t, Stretch> by_batch{};

    std::vector<std::int64_t> entries_of(const std::vector<bool>& kept) const;
  };

  std::map<std::string, Field, std::less<>> fields_;
  bool closed_ = false;
};

}  // namespace rankwise::detail
