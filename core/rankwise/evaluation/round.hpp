#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "rankwise/evaluation/assembly.hpp"
#include "rankwise/evaluation/pass_state.hpp"
#include "rankwise/protocol/group.hpp"

namespace rankwise::detail {

struct RoundOptions {
  /// finish_ids, flush or save.
  Operation operation;
  std::string label{};
  std::optional<std::int64_t> step{};
  std::string settings{};
  std::optional<std::int64_t> size{};
  std::optional<int> root{};
  /// Rows go out in flushes, and in no other round.
  bool streaming = false;
  bool allow_missing = true;
  bool allow_repeats = false;
  /// In a flush: the finish or save that this rank has come to.
  const RoundOptions* closing = nullptr;
};

/// One meeting of the ranks over their records, as finish, flush and save all hold. The ids go
/// first, so that each rank knows which of its rows count before it sends anything of them. It
/// changes nothing until commit(), so any of its exchanges may fail.
class Round {
 public:
  Round(PassState& pass, RoundOptions options) : pass_(pass), options_(std::move(options)) {}

  Task<> run(Group group);
  /// As if this rank were the only one, and had loaded nothing.
  void run_alone(int rank);

  bool all_closing() const { return all_closing_; }
  bool receives_rows(int rank) const { return options_.root.value_or(rank) == rank; }

  /// After the round, one of these.
  EvaluationResult result() &&;
  Progress progress(const std::string& name) &&;
  /// Settles the rows of a flush, and leaves them in the records for the sink.
  void commit(int rank) &&;

 private:
  bool has_own_fields() const;
  bool sends_loaded_rows() const { return keeper_ && !options_.streaming; }
  bool is_flush() const { return options_.operation == Operation::flush; }
  const Settled& settled() const { return resumed_ ? *resumed_ : pass_.settled; }

  void write_ids(Writer& out) const;
  void read_ids(Inbox& inbox);
  void write_closing(Writer& out) const;
  void read_closing(Inbox& inbox);
  void write_loaded(Writer& out) const;
  void read_loaded(Inbox& inbox);
  void write_values(Writer& out, std::size_t source) const;
  void read_values(Inbox& inbox);
  void write_rows(Writer& out, std::size_t source) const;
  void read_rows(Inbox& inbox);
  std::vector<Selection::Pick> picks_with_loaded_rows(std::size_t loaded_source) const;

  PassState& pass_;
  RoundOptions options_;
  Faults faults_ = Faults::raise;
  const Progress* loaded_ = nullptr;

  // What the ids tell.
  bool has_fields_ = false;
  bool all_closing_ = true;
  std::optional<std::size_t> keeper_;  // The rank whose snapshot gives the loaded rows.
  std::optional<Settled> resumed_;     // What that settles, unless a flush has taken it over.
  Selection selection_;
  RowSet all_rows_;

  // What the values tell.
  Assembly assembly_;
  Fields::Map fields_;
  Report report_;
  MetricTable merged_table_;
};

}  // namespace rankwise::detail
