#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "rankwise/evaluation/ledger.hpp"
#include "rankwise/sharding/sharding.hpp"

namespace rankwise::detail {

/// Under a plan, the number of batches that a rank has taken tells all of its ids.
class PlanLedger final : public Ledger {
 public:
  /// `shard` is the rank in the plan whose batches this one takes.
  PlanLedger(const Plan& plan, int shard) : plan_(plan), mine_{.shard = shard} {}

  /// The ids that `done` lacks, in the plan's order.
  static Indices remaining(const Plan& plan, const RowSet& done);
  static bool is_resumed(const Plan& plan) { return sharding_of(plan).remaining != nullptr; }
  static Plan resumed(const Plan& plan, const RowSet& done) {
    return sharding_of(plan).over(remaining(plan, done));
  }

  BatchSpan open_batch(const BatchIds& given) override;
  void enter_batch(const BatchSpan& batch, const BatchIds& given) override;
  Texts ids_of(const BatchSpan& batch) const override;
  bool knows_filler() const override { return true; }
  void settle() override;
  bool is_settled(const BatchSpan& batch) const override { return batch.number < mine_.first_step; }
  void write(Writer& out) const override;
  void select(Selection& selection, Inbox& inbox, const SelectOptions& options) const override;

 private:
  /// An id that the caller gave where the plan has another.
  struct Surprise {
    std::int64_t step;
    std::int64_t given;
    std::int64_t planned;
  };
  /// The batches that a rank has taken and not yet flushed.
  struct Steps {
    int shard = 0;
    std::int64_t first_step = 0;
    std::int64_t end_step = 0;
    /// The part of each row, by step, for the batches that were given parts.
    std::map<std::int64_t, std::vector<std::int64_t>> parts{};
    std::optional<Surprise> first_surprise{};
    int rank = 0;
    /// The steps that got nothing.
    std::vector<std::int64_t> idle{};
    /// The lowest source that has taken the same with the same parts, unless that is this one.
    std::optional<std::size_t> replica_of{};
  };

  std::optional<Surprise> compare_with_plan(const View& ids, const BatchSpan& batch) const;
  static void require_no_surprise(std::span<const Steps> all);
  static void mark_replicas(std::span<Steps> all);
  void read_steps(Reader& in, Steps& steps) const;
  /// How many slots of the batch hold no filler.
  std::int64_t real_slots(int shard, std::int64_t step) const;
  std::int64_t slots_taken(const Steps& steps) const;
  Selection select_by_listing(std::span<const Steps> all, const SelectOptions& options) const;
  void select_by_counting(Selection& selection, std::span<const Steps> all,
                          const SelectOptions& options) const;

  Plan plan_;
  const Sharding& sharding_ = sharding_of(plan_);
  Steps mine_;
  std::int64_t batches_opened_ = 0;
  std::int64_t live_rows_ = 0;
};

}  // namespace rankwise::detail
