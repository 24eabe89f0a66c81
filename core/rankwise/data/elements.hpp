// Reading and writing the elements of views, whatever their dtype and strides.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "rankwise/data/view.hpp"
#include "rankwise/numeric/term.hpp"

namespace rankwise::detail {

/// Walks a view in row-major order, as runs of evenly spaced elements. The view must outlive it.
class Cursor {
 public:
  struct Run {
    const std::byte* data = nullptr;
    std::int64_t stride = 0;  // In bytes.
    std::int64_t count = 0;
  };

  /// `shape` starts with the view's own; each element repeats over the dimensions that follow.
  Cursor(const View& view, const Shape& shape);
  /// At most `most` elements, and none at the end.
  Run next(std::int64_t most);

 private:
  const std::byte* base_;
  std::int64_t offset_ = 0;
  std::int64_t remaining_ = 1;
  Shape extents_;
  Shape strides_;
  Shape index_;
};

/// Calls use(bytes) with each stretch of adjacent elements, in row-major order.
void for_each_stretch(const View& view, const auto& use) {
  const std::size_t element_size = size_of(view.dtype());
  Cursor cursor(view, view.shape());
  for (auto run = cursor.next(view.size()); run.count > 0; run = cursor.next(view.size())) {
    const bool adjacent = std::cmp_equal(run.stride, element_size);
    const std::size_t size = element_size * static_cast<std::size_t>(adjacent ? run.count : 1);
    for (std::int64_t i = 0; i < (adjacent ? 1 : run.count); ++i)
      use(ByteSpan(run.data + (i * run.stride), size));
  }
}

/// A broadcast view can stand for far more bytes than it occupies, so ask this before copying one.
/// Raises limit_exceeded if the elements, and `more` bytes, are more than a rank can send.
std::size_t checked_byte_size(const View& array, std::int64_t more = 0);
inline std::uint64_t byte_size(const View& array) {
  return static_cast<std::uint64_t>(array.size()) * size_of(array.dtype());
}

/// Reads a view's elements as exact terms, a block at a time.
class TermReader {
 public:
  TermReader(const View& view, const Shape& shape) : cursor_(view, shape), dtype_(view.dtype()) {}
  explicit TermReader(const View& view) : TermReader(view, view.shape()) {}

  /// Fills `terms`. That many elements must remain.
  void read(std::span<Term> terms);
  Term next() {
    Term term;
    read({&term, 1});
    return term;
  }

 private:
  Cursor cursor_;
  DType dtype_;
};

/// `what` names the view in errors, as in "ids".
void require_integers(const View& view, std::string_view what);
std::vector<std::int64_t> read_integers(const View& view, std::string_view what);

/// Writes the term as one element, rounding to a floating dtype. Returns false, and writes nothing,
/// if the dtype cannot hold it.
bool store_term(const Term& term, DType dtype, std::byte* target);

/// The first `count` entries of the first dimension, borrowed from `view`. A scalar stays as it is.
View first_rows(const View& view, std::int64_t count);
/// The same for the entries from `first` to before `end`, of an array that has elements.
View rows_between(const View& view, std::int64_t first, std::int64_t end);

}  // namespace rankwise::detail
