// Text ids are numbered as they arrive, so that everything else deals in numbers. Only what a user
// sees is sorted by text.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "rankwise/evaluation/row_set.hpp"

namespace rankwise::detail {

using Texts = std::vector<std::string>;

/// Numbers distinct texts from 0.
class TextNumbers {
 public:
  std::int64_t size() const { return std::ssize(texts_); }
  const std::string& operator[](std::int64_t number) const {
    return texts_[static_cast<std::size_t>(number)];
  }
  std::optional<std::int64_t> find(std::string_view text) const;
  /// Its number, which is the next one if it is new.
  std::int64_t add(std::string_view text);

 private:
  Texts texts_;
  std::map<std::string, std::int64_t, std::less<>> numbers_;
};

/// The ids of a round: those of earlier rounds, and after them those that are new. Both are empty
/// where the ids are integers.
struct IdNames {
  const TextNumbers& settled;
  const TextNumbers& fresh;

  bool are_text() const { return settled.size() + fresh.size() > 0; }
  const std::string& text(std::int64_t id) const {
    return id < settled.size() ? settled[id] : fresh[id - settled.size()];
  }
  /// For messages.
  std::string spell(std::int64_t id) const;
};

/// Rows in the order that users see. Text ids are sorted by their bytes, and numbered by that
/// order.
struct SortedRows {
  RowSet rows{};
  /// Null for integer ids.
  std::shared_ptr<const Texts> texts{};
  /// For text ids, the place that each row had before.
  std::vector<std::int64_t> origins{};

  static SortedRows of(RowSet rows, const IdNames& names);
  /// An entry for each row, and one for each sample.
  Indices ids() const { return named(rows.ids()); }
  Indices samples() const { return named(rows.present()); }

 private:
  Indices named(Indices numbers) const;
};

/// A list of blobs, for texts that need not be UTF-8.
void write_texts(Writer& out, const Texts& texts);
Texts read_texts(Reader& in);
/// Also checks that they are the sorted ids of these rows.
Texts read_ids_of(Reader& in, const RowSet& rows);

}  // namespace rankwise::detail
