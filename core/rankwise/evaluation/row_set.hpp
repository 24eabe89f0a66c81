#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "rankwise/base/wire.hpp"
#include "rankwise/data/indices.hpp"

namespace rankwise::detail {

/// A set of rows. Consecutive ids with the same parts are one entry, so a pass that goes through
/// its dataset in order takes constant memory.
class RowSet {
 public:
  /// Adds these parts, which ascend, of the ids from `first` up to `end`.
  void add(std::int64_t first, std::int64_t end, std::span<const std::int64_t> parts);
  void add(std::int64_t id, std::int64_t part) { add(id, id + 1, {&part, 1}); }
  void add(const RowSet& other);

  bool empty() const { return runs_.empty(); }
  bool contains(std::int64_t id) const { return find(id) != nullptr; }
  bool contains(std::int64_t id, std::int64_t part) const;
  std::int64_t samples() const;
  std::int64_t rows() const;

  /// An entry for each row, in dataset order.
  Indices ids() const;
  Indices parts() const;
  /// An entry for each sample: of those that are here, and of the others below `size`.
  Indices present() const;
  Indices absent(std::int64_t size) const;

  /// Calls visit(first, end, parts) for each run of ids with the same parts, ascending.
  void for_each_run(const auto& visit) const {
    for (const auto& [first, run] : runs_) visit(first, run.end, std::span(run.parts));
  }
  /// Calls visit(id, part) for each row, in dataset order.
  void for_each(const auto& visit) const {
    for (const auto& [first, run] : runs_) {
      for (std::int64_t id = first; id < run.end; ++id) {
        for (const std::int64_t part : run.parts) visit(id, part);
      }
    }
  }

  void write(Writer& out) const;
  /// Every id must be below `size`.
  static RowSet read(Reader& in, std::int64_t size);

 private:
  struct Run {
    std::int64_t end;
    std::vector<std::int64_t> parts;
  };
  using Runs = std::map<std::int64_t, Run>;  // By first id.

  const Run* find(std::int64_t id) const;
  /// Cuts the run so that one starts at `id`, and returns that.
  Runs::iterator split(Runs::iterator run, std::int64_t id);
  void join_with_next(Runs::iterator run);

  Runs runs_;
};

}  // namespace rankwise::detail
