// Reading all ranks' marks, at a cost to the store that is linear in their number.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "rankwise/backends/store.hpp"

namespace rankwise::detail {

/// By rank. Each is one line, which is empty for a rank that never came to make the group.
using Marks = std::vector<std::string>;

/// One rank's view of a group's marks. Ranks that look at the same time share the work: one reads
/// the marks and publishes them, and the others read that. No rank has the job for good, as any may
/// die. It falls to whoever finds that nobody has taken a turn since its own last look.
class Roll {
 public:
  Roll(std::string prefix, int size) : prefix_(std::move(prefix)), size_(size) {}

  static std::string mark_key(const std::string& prefix, int rank);
  /// The marks' and its own.
  std::vector<std::string> keys() const;

  /// Reads the marks without help.
  Marks read(Store& store) const;

  /// Takes note of what has been published so far, which may be of any age.
  void begin(Store& store, int rank);
  /// The marks as published since the last call, if they were. If each rank pauses between its
  /// calls, all ranks together read the marks once in such a pause.
  std::optional<Marks> look(Store& store);

 private:
  std::vector<std::string> mark_keys() const;
  std::string turn_key() const { return prefix_ + "/turn"; }
  std::string published_key() const { return prefix_ + "/roll"; }
  bool take_turn(Store& store);

  std::string prefix_;
  int size_;
  int rank_ = 0;
  std::string turn_;
  std::string published_;
};

}  // namespace rankwise::detail
