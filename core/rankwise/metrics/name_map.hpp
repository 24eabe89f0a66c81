#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <utility>

namespace rankwise::detail {

/// A map, sorted by name, that remembers the order in which its entries were visited. Each step
/// records, and each rank sends, mostly the names of the one before, so a visit needs no search.
template <class T>
class NameMap {
 public:
  struct Slot;
  using Named = std::pair<const std::string, Slot>;
  struct Link {
    Named* follower = nullptr;  // What was visited after it, the last time.
  };
  struct Slot : Link, T {
    template <class Source>
    Slot(std::in_place_t /*tag*/, Source&& source) : T(std::forward<Source>(source)) {}
  };

  NameMap() = default;
  NameMap(NameMap&& other) noexcept { *this = std::move(other); }
  NameMap& operator=(NameMap&& other) noexcept {
    slots_ = std::move(other.slots_);
    first_ = std::exchange(other.first_, nullptr);
    last_ = std::exchange(other.last_, nullptr);
    return *this;
  }
  ~NameMap() = default;

  /// Starts the next round of visits.
  void rewind() { last_ = nullptr; }
  /// The name of this round's last visit, or an empty one.
  std::string_view last_name() const {
    return last_ != nullptr ? last_->first : std::string_view();
  }
  /// Visits up to `most` entries in the order of the round before, while accept(entry) holds.
  /// Returns how many.
  std::size_t visit_while(std::size_t most, const auto& accept) {
    std::size_t count = 0;
    for (Named* next = expected(); count < most && next != nullptr && accept(next->second);
         ++count) {
      last_ = next;
      next = next->second.follower;
    }
    return count;
  }
  /// Null if there is no such entry.
  T* visit(std::string_view name) {
    if (expected() != nullptr && expected()->first == name) return &go_to(*expected());
    const auto found = slots_.find(name);
    return found != slots_.end() ? &go_to(*found) : nullptr;
  }
  /// Makes an entry from `source` under a new name, and visits it.
  template <class Source>
  T& add(std::string_view name, Source&& source) {
    return go_to(*slots_.try_emplace(slots_.end(), std::string(name), std::in_place,
                                     std::forward<Source>(source)));
  }
  /// The same as visit, without a mark on the order.
  const T* find(std::string_view name) const {
    const auto found = slots_.find(name);
    return found != slots_.end() ? &found->second : nullptr;
  }

  /// Asks once about each entry, and lets the question change it.
  void erase_if(const auto& unwanted) {
    const std::size_t before = slots_.size();
    for (auto slot = slots_.begin(); slot != slots_.end();)
      slot = unwanted(*slot) ? slots_.erase(slot) : std::next(slot);
    if (slots_.size() == before) return;
    for (Named& named : slots_) named.second.follower = nullptr;
    first_ = last_ = nullptr;
  }

  std::size_t size() const { return slots_.size(); }
  auto begin() { return slots_.begin(); }
  auto begin() const { return slots_.begin(); }
  auto end() { return slots_.end(); }
  auto end() const { return slots_.end(); }

 private:
  Named* expected() const { return last_ != nullptr ? last_->second.follower : first_; }
  T& go_to(Named& named) {
    (last_ != nullptr ? last_->second.follower : first_) = &named;
    last_ = &named;
    return named.second;
  }

  std::map<std::string, Slot, std::less<>> slots_;
  Named* first_ = nullptr;
  Named* last_ = nullptr;
};

}  // namespace rankwise::detail
