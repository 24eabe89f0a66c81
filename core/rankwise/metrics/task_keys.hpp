#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "rankwise/base/wire.hpp"

namespace rankwise::detail {

/// The keys that states were absorbed under. Keys that differ only in a final number, counting up,
/// are one entry, so "task 0" to "task 999999" take constant memory.
class TaskKeys {
 public:
  void add(std::string_view key);
  void add(const TaskKeys& other);
  void clear() { runs_.clear(); }

  bool empty() const { return runs_.empty(); }
  bool contains(std::string_view key) const;
  /// The first of the other's keys that is here too. The time that it takes goes with the other's.
  std::optional<std::string> first_shared(const TaskKeys& other) const;

  void write(Writer& out) const;
  static TaskKeys read(Reader& in);

 private:
  /// A stem, and 1 + the number after it, or 0 if there is none.
  using Place = std::pair<std::string, std::int64_t>;

  static Place place_of(std::string_view key);
  void add_run(Place first, std::int64_t end);
  std::optional<std::int64_t> first_in(const Place& first, std::int64_t end) const;

  /// Where each run ends, by its start.
  std::map<Place, std::int64_t> runs_;
};

}  // namespace rankwise::detail
