#include "rankwise/data/view.hpp"

#include "rankwise/base/error.hpp"
#include "rankwise/base/text.hpp"
#include "rankwise/data/elements.hpp"

namespace rankwise {
namespace {

using detail::concat;

std::int64_t checked_size(const Shape& shape) {
  if (const std::int64_t count = detail::element_count(shape).value_or(-1); count >= 0)
    return count;
  if (std::ranges::min(shape) < 0) {
    throw InputError(ErrorCode::invalid_shape,
                     concat("The shape ", to_string(shape),
                            " has a negative extent. Give the real extent of each dimension."));
  }
  throw InputError(ErrorCode::limit_exceeded,
                   concat("The shape ", to_string(shape), " has more than ", limits::elements,
                          " elements. Pass the array in pieces."));
}

Shape checked_strides(const Shape& shape) {
  checked_size(shape);
  return detail::row_major_strides(shape);
}

}  // namespace

View::View(const void* data, DType dtype, const Shape& shape, const Shape& strides,
           std::shared_ptr<const void> owner)
    : data_(static_cast<const std::byte*>(data)),
      dtype_(dtype),
      size_(checked_size(shape)),
      shape_(shape),
      strides_(strides),
      owner_(std::move(owner)) {
  size_of(dtype);  // Refuses a number that is no dtype.
  if (strides.size() != shape.size()) {
    throw InputError(ErrorCode::invalid_shape,
                     concat("The shape is ", to_string(shape), " but the strides are ",
                            to_string(strides), ". Give one stride for each dimension."));
  }
  if (data == nullptr && size_ > 0) {
    throw InputError(ErrorCode::invalid_argument,
                     concat("An array of shape ", to_string(shape),
                            " has a null pointer. Only an empty array may have one."));
  }
}

View::View(const void* data, DType dtype, const Shape& shape)
    : View(data, dtype, shape, checked_strides(shape)) {}

View View::arriving(const void* data, DType dtype, const Shape& shape,
                    const std::shared_ptr<Transfer>& transfer) {
  View view(data, dtype, shape, checked_strides(shape), transfer);
  view.transfer_ = transfer.get();
  return view;
}

void detail::raise_device_timeout(std::chrono::milliseconds timeout) {
  throw InputError(ErrorCode::device_timeout,
                   concat("A device has not delivered recorded values within ", timeout.count(),
                          " ms. Its stream may be stuck in one of the trainer's collectives: see "
                          "the other ranks' logs."));
}

void View::await_transfer() const {
  // A lone view has no group to take a deadline from.
  constexpr std::chrono::minutes timeout(10);
  if (!transfer_->ready() && !transfer_->wait(timeout)) detail::raise_device_timeout(timeout);
}

View View::operator[](std::int64_t index) const {
  if (shape().empty() || index < 0 || index >= shape_[0]) {
    throw InputError(ErrorCode::invalid_argument,
                     concat("An array of shape ", to_string(shape_), " has no entry ", index,
                            ". Use an index within its first dimension."));
  }
  const auto element_size = static_cast<std::int64_t>(size_of(dtype_));
  View entry(size_ > 0 ? data_ + (index * strides_[0] * element_size) : nullptr, dtype_,
             Shape(std::span(shape_).subspan(1)), Shape(std::span(strides_).subspan(1)),
             owner_.memory);
  entry.transfer_ = transfer_;
  return entry;
}

void View::copy_to(void* target) const {
  auto* out = static_cast<std::byte*>(target);
  detail::for_each_stretch(
      *this, [&out](detail::ByteSpan bytes) { out = std::ranges::copy(bytes, out).out; });
}

void View::require_dtype(DType wanted) const {
  if (wanted == dtype_) return;
  throw InputError(ErrorCode::invalid_dtype,
                   concat("The array holds ", to_string(dtype_), ", not ", to_string(wanted),
                          ". Read it as its own type."));
}

void View::require_one_element() const {
  if (size() == 1) return;
  throw InputError(ErrorCode::invalid_shape, concat("item() needs one element, but the shape is ",
                                                    to_string(shape_), ". Use to_vector()."));
}

}  // namespace rankwise
