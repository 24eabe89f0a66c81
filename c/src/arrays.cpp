#include "arrays.hpp"

#include <algorithm>
#include <span>
#include <utility>

#include "rankwise/base/text.hpp"

#include "boundary.hpp"

#ifdef RANKWISE_WITH_NCCL
#include "rankwise/nccl.hpp"
#endif

namespace rankwise::c {
namespace {

static_assert(RANKWISE_MAX_DIMS == limits::dimensions);
// C's numbers are one more than the core's, so that 0 can stand for no array.
static_assert(RANKWISE_FLOAT64 - RANKWISE_BOOL == static_cast<int>(DType::float64));

DType dtype_of(const rankwise_array& array) {
  if (array.dtype >= RANKWISE_BOOL && array.dtype <= RANKWISE_FLOAT64)
    return static_cast<DType>(array.dtype - RANKWISE_BOOL);
  refuse(ErrorCode::invalid_dtype,
         array.dtype == RANKWISE_TEXT
             ? "Text was given in place of numbers. Only ids, keys and rankwise_collect take text."
             : detail::concat("No dtype has the number ", array.dtype,
                              ". Use a member of rankwise_dtype, such as RANKWISE_FLOAT32."));
}

Shape shape_of(const rankwise_array& array) {
  if (array.ndim >= 0 && array.ndim <= RANKWISE_MAX_DIMS)
    return Shape(std::span(array.shape).first(static_cast<std::size_t>(array.ndim)));
  refuse(array.ndim < 0 ? ErrorCode::invalid_shape : ErrorCode::limit_exceeded,
         detail::concat("An array has an ndim of ", array.ndim, ". Give a number from 0 to ",
                        RANKWISE_MAX_DIMS, "."));
}

}  // namespace

View view_of(const rankwise_array& array) {
  if (array.on_device == 0) return {array.data, dtype_of(array), shape_of(array)};
  // The struct cannot grow, so other numbers are kept for other kinds of device.
  if (array.on_device != 1) {
    refuse(ErrorCode::invalid_argument,
           detail::concat("An array has an on_device of ", array.on_device,
                          ". Give 0 for host memory, or 1 for a CUDA device."));
  }
#ifdef RANKWISE_WITH_NCCL
  return device_view(array.data, dtype_of(array), shape_of(array), array.stream);
#else
  refuse_unbuilt("NCCL");
#endif
}

std::vector<std::string_view> texts_of(const rankwise_array& array) {
  // The view checks the extents and the pointer, and is never read.
  const View pointers(array.data, DType::uint8, shape_of(array));
  if (array.ndim > 1)
    refuse(ErrorCode::invalid_shape, "Text has several dimensions. Give a vector of strings.");
  if (array.on_device != 0)
    refuse(ErrorCode::invalid_argument, "Text is marked as on a device. Give it in host memory.");
  std::vector<std::string_view> texts;
  for (const char* text : std::span(static_cast<const char* const*>(array.data),
                                    static_cast<std::size_t>(pointers.size())))
    texts.push_back(required_text(text, "a string in an array of text"));
  return texts;
}

rankwise_array array_of(const View& view) {
  rankwise_array array = rankwise_scalar(view.size() > 0 ? view.data() : nullptr,
                                         RANKWISE_BOOL + static_cast<int>(view.dtype()));
  array.ndim = static_cast<std::int32_t>(view.shape().size());
  std::ranges::copy(view.shape(), array.shape);
  return array;
}

List::List(std::vector<std::string> texts) : texts_(std::move(texts)) { point_to_texts(); }

List::List(const Indices& ids) {
  if (ids.is_text()) {
    for (std::int64_t i = 0; i < ids.size(); ++i) texts_.push_back(ids.text(i));
    point_to_texts();
  } else {
    numbers_ = ids.to_vector();
    array_ = rankwise_vector(numbers_.data(), RANKWISE_INT64, ids.size());
  }
}

void List::point_to_texts() {
  for (const std::string& text : texts_) pointers_.push_back(text.c_str());
  array_ = rankwise_vector(static_cast<const void*>(pointers_.data()), RANKWISE_TEXT,
                           std::ssize(pointers_));
}

}  // namespace rankwise::c

rankwise_array rankwise_scalar(const void* data, int32_t dtype) {
  return {data, dtype, 0, {}, 0, nullptr};
}

rankwise_array rankwise_vector(const void* data, int32_t dtype, int64_t size) {
  return {data, dtype, 1, {size}, 0, nullptr};
}

rankwise_array rankwise_matrix(const void* data, int32_t dtype, int64_t rows, int64_t columns) {
  return {data, dtype, 2, {rows, columns}, 0, nullptr};
}

rankwise_array rankwise_on_device(rankwise_array array, CUstream_st* stream) {
  array.on_device = 1;
  array.stream = stream;
  return array;
}
