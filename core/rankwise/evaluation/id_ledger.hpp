#pragma once

#include <cstdint>

#include "rankwise/evaluation/ledger.hpp"

namespace rankwise::detail {

/// The caller's own ids. Which of them are copies shows only once all ranks' ids are together.
class IdLedger final : public Ledger {
 public:
  BatchSpan open_batch(const BatchIds& given) override;
  void enter_batch(const BatchSpan& batch, const BatchIds& given) override;
  Texts ids_of(const BatchSpan& batch) const override;
  bool knows_filler() const override { return false; }
  void settle() override;
  bool is_settled(const BatchSpan& batch) const override { return batch.number < batches_settled_; }
  void write(Writer& out) const override;
  void select(Selection& selection, Inbox& inbox, const SelectOptions& options) const override;

 private:
  /// The numbers are part of the wire format. A rank has none until a batch has rows.
  enum class IdKind : std::uint8_t { none = 0, integers = 1, text = 2 };

  static void read_batches(Reader& in, IdKind kind, Listing& listing,
                           const std::vector<std::int64_t>& idle);

  IdKind kind_ = IdKind::none;
  std::int64_t batches_settled_ = 0;
  std::int64_t batches_opened_ = 0;
  std::int64_t batches_entered_ = 0;
  std::int64_t rows_ = 0;
  Writer entries_;
  std::vector<std::size_t> entry_starts_;
  Bytes last_settled_entry_;
};

}  // namespace rankwise::detail
