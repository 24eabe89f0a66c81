#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <initializer_list>
#include <span>
#include <utility>
#include <vector>

namespace rankwise::detail {

/// A vector of numbers that holds the first few in place. Typical sums and verbs then never touch
/// the heap.
template <class T, std::size_t InPlace>
class SmallVector {
 public:
  SmallVector() {}  // NOLINT(modernize-use-equals-default): braces would then zero the array.
  explicit SmallVector(std::size_t size) { resize(size); }
  explicit SmallVector(std::span<const T> values) : SmallVector(values.size()) {
    std::copy(values.begin(), values.end(), begin());
  }
  SmallVector(std::initializer_list<T> values) : SmallVector(std::span<const T>(values)) {}
  SmallVector(const SmallVector& other) { *this = other; }
  SmallVector& operator=(const SmallVector& other) {
    if (this == &other) return *this;
    clear();
    for (const T value : other) push_back(value);
    return *this;
  }
  ~SmallVector() = default;

  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  bool is_small() const { return size_ <= InPlace; }
  T* begin() { return data_; }
  const T* begin() const { return data_; }
  T* end() { return data_ + size_; }
  const T* end() const { return data_ + size_; }
  T& operator[](std::size_t index) { return data_[index]; }
  const T& operator[](std::size_t index) const { return data_[index]; }
  T& back() { return end()[-1]; }
  const T& back() const { return end()[-1]; }

  /// New entries are zero. Memory is kept.
  void resize(std::size_t size) {
    if (size > capacity_) spill(size);
    if (size > size_) std::fill(end(), data_ + size, 0);
    size_ = size;
  }
  /// The same, but new entries are unset.
  void resize_for_overwrite(std::size_t size) {
    if (size > capacity_) spill(size);
    size_ = size;
  }
  void clear() { size_ = 0; }
  void pop_back() { --size_; }
  void push_back(T value) {
    if (size_ == capacity_) spill(size_ + 1);
    data_[size_++] = value;
  }
  void push_front_zeros(std::size_t count) {
    resize(size_ + count);
    std::fill(begin(), std::copy_backward(begin(), end() - count, end()), 0);
  }

  friend bool operator==(const SmallVector& left, const SmallVector& right) {
    return std::equal(left.begin(), left.end(), right.begin(), right.end());
  }

 private:
  void spill(std::size_t size) {
    std::vector<T> larger(std::max(size, 2 * capacity_));
    std::copy(begin(), end(), larger.begin());
    spilled_ = std::move(larger);
    data_ = spilled_.data();
    capacity_ = spilled_.size();
  }

  std::array<T, InPlace> in_place_;
  std::vector<T> spilled_;
  T* data_ = in_place_.data();
  std::size_t size_ = 0;
  std::size_t capacity_ = InPlace;
};

}  // namespace rankwise::detail
