#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <vector>

#include "rankwise/statistics/run_merger.hpp"

namespace rankwise::detail {

/// The tag, 64 bits and an exponent.
inline constexpr std::size_t most_bytes_of_term = 1 + 10 + 2;

/// For the terms of an item that is read. One with zeros to spare might not fit when it is written.
inline void require_trimmed(const Reader& in, const Term& term) {
  in.require(term.significand % 2 == 1 || term.significand == 0, "a value is not trimmed");
}

/// The state of a statistic that needs every value. All but the latest few are held in sorted runs,
/// where a value takes only the bytes that its digits need, and equal ones are kept once.
///
/// An Item has <=>; key(), an integer whose order never contradicts that; read(); and write(),
/// with the most_bytes that it takes.
template <class Item>
class Multiset {
 public:
  void add(const Item& item, std::int64_t copies = 1) {
    unsorted_.push_back({item, copies});
    if (unsorted_.size() >= most_unsorted) seal();
  }
  void clear() {
    unsorted_.clear();
    runs_.clear();
    bytes_ = 0;
  }

  /// Calls visit(entry) for each distinct item, in ascending order.
  void for_each(const auto& visit) const {
    seal();
    for_each_in_runs(visit);
  }

  /// Valid until the multiset changes.
  ByteSpan as_one_run() const {
    seal();
    if (runs_.size() > 1) join();
    return runs_.empty() ? ByteSpan() : *runs_.front();
  }
  void write(Writer& out) const {
    const ByteSpan run = as_one_run();
    // With room for what follows, which would otherwise move all this to a buffer twice as large.
    out.expect(run.size() + (run.size() / 16));
    out.raw(run);
  }
  void merge(const Multiset& other) {
    for (const auto& [item, copies] : other.unsorted_) add(item, copies);
    for (const SortedRun& run : other.runs_) {
      run->size() < shortest_adopted ? add_entries(*run) : add_run(run);
    }
  }
  /// Adds the `count` items that write() wrote. check(item) rejects one that cannot be.
  void merge(Reader& in, std::int64_t count, const auto& check) {
    const ByteSpan start = in.rest();
    std::optional<Item> previous;
    for (std::uint64_t previous_key = 0; count > 0;) {
      const auto [item, copies] = Counted<Item>::read(in);
      check(item);
      in.require(copies > 0, "a value occurs no times");
      in.require(copies <= count, "a number is out of range");
      const std::uint64_t key = item.key();
      in.require(key > previous_key || !previous || std::is_lt(*previous <=> item),
                 "its values are out of order");
      previous = item;
      previous_key = key;
      count -= copies;
    }
    const ByteSpan run = start.first(start.size() - in.rest().size());
    run.size() < shortest_adopted ? add_entries(run) : add_run(run_of(run));
  }

 private:
  // So many are sorted within the processor's cache.
  static constexpr std::size_t most_unsorted = 8192;
  // In bytes. An evaluation merges a state for each row, and a run for each would waste memory.
  static constexpr std::size_t shortest_adopted = 4096;
  // The runs are joined when they have grown by this factor, which bounds what ties can waste.
  static constexpr std::size_t growth_between_joins = 4;

  void add_entries(ByteSpan run) {
    for (RunReader in(run); !in.done();) {
      const auto [item, copies] = Counted<Item>::read(in);
      add(item, copies);
    }
  }

  void add_run(SortedRun run) const {
    runs_.push_back(std::move(run));
    bytes_ += runs_.back()->size();
    if (bytes_ / growth_between_joins > runs_.front()->size()) join();
  }

  // Makes a run of what is unsorted.
  void seal() const {
    if (unsorted_.empty()) return;
    std::vector<KeyedIndex> order(unsorted_.size());
    for (std::size_t i = 0; i < order.size(); ++i) order[i] = {unsorted_[i].item.key(), i};
    sort_by_key(order, [this](std::size_t left, std::size_t right) {
      return std::is_lt(unsorted_[left].item <=> unsorted_[right].item);
    });
    RunWriter out(order.size() * Counted<Item>::most_bytes);
    for (auto next = order.begin(); next != order.end();) {
      const std::uint64_t key = next->key;
      Counted<Item> entry = unsorted_[next->index];
      for (++next; next != order.end() && next->key == key; ++next) {
        const Counted<Item>& other = unsorted_[next->index];
        if (std::is_neq(other.item <=> entry.item)) break;
        entry.add_copies(other.copies);
      }
      entry.write(out);
    }
    SortedRun run = out.finish();
    unsorted_.clear();
    add_run(std::move(run));
  }

#ifndef __EMSCRIPTEN__
  [[gnu::flatten]]
#endif
  void for_each_in_runs(const auto& visit) const {
    for (RunMerger<Item> entries(runs_); !entries.done();) visit(entries.next());
  }

  void join() const {
    RunWriter out(bytes_);
    for_each_in_runs([&out](const Counted<Item>& entry) { entry.write(out); });
    runs_.front() = out.finish();
    runs_.resize(1);
    bytes_ = runs_.front()->size();
  }

  // Reading may rearrange these. What they hold together stays the same.
  mutable std::vector<Counted<Item>> unsorted_;
  mutable std::vector<SortedRun> runs_;
  mutable std::size_t bytes_ = 0;  // Of the runs.
};

}  // namespace rankwise::detail
