#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <memory>
#include <ranges>
#include <type_traits>
#include <utility>
#include <vector>

#include "rankwise/base/error.hpp"
#include "rankwise/data/dtype.hpp"
#include "rankwise/data/shape.hpp"
#include "rankwise/data/transfer.hpp"

namespace rankwise {

class View;

namespace detail {

/// Specialised, with a static `View view(T)`, for the arrays of other libraries.
template <class T>
struct ViewAdapter {};

template <class T>
concept Adapted = requires { ViewAdapter<std::remove_cvref_t<T>>::enabled; };

template <class R>
concept ElementRange = !Adapted<R> && std::ranges::contiguous_range<R> &&
                       std::ranges::sized_range<R> && Element<std::ranges::range_value_t<R>>;

}  // namespace detail

/// A read-only, strided array of numbers: the type of every value that you record. Numbers,
/// vectors, spans, braced lists, Eigen objects and tensors all convert to a View.
///
/// A view borrows a named array, which must outlive the view. It keeps a temporary container alive.
/// After such a view has been moved from, using it throws invalid_argument.
class View {
 public:
  /// Borrows strided host memory. Strides count elements, and may be zero or negative. The view
  /// keeps `owner` alive.
  View(const void* data, DType dtype, const Shape& shape, const Shape& strides,
       std::shared_ptr<const void> owner = nullptr);
  /// Borrows contiguous host memory in row-major order, as in
  /// `View(losses, DType::float32, {batch, tokens})`. For CUDA memory, use device_view().
  View(const void* data, DType dtype, const Shape& shape);
  /// A view of row-major elements that `transfer` is still copying to `data`. Recording the view
  /// does not wait for the copy, but reading it does.
  static View arriving(const void* data, DType dtype, const Shape& shape,
                       const std::shared_ptr<Transfer>& transfer);

  /// Holds a copy of one number, with no dimensions.
  template <detail::Element T>
  View(T scalar) : dtype_(detail::DTypeOf<T>::value) {
    std::memcpy(scalar_.data(), &scalar, sizeof scalar);
  }
  /// A one-dimensional view of a vector, an array or a span.
  template <detail::ElementRange R>
  View(R&& range) : View(of_range(std::forward<R>(range))) {}
  /// Holds a copy of a braced list, as in `{0.5, 0.25}`.
  template <detail::Element T>
  View(std::initializer_list<T> list) : View(std::vector<T>(list)) {}
  /// Holds a copy of a `std::vector<bool>`.
  template <std::same_as<std::vector<bool>> Flags>
  View(const Flags& flags) : View(std::vector<std::uint8_t>(flags.begin(), flags.end())) {
    dtype_ = DType::boolean;
  }
  /// A view of an Eigen object or a tensor. An Eigen expression is evaluated first.
  template <detail::Adapted T>
  View(T&& array)
      : View(detail::ViewAdapter<std::remove_cvref_t<T>>::view(std::forward<T>(array))) {}

  /// The type of the elements.
  DType dtype() const { return dtype_; }
  /// The extent of each dimension.
  const Shape& shape() const { return checked().shape_; }
  /// The distance between neighbours in each dimension, in elements.
  const Shape& strides() const { return strides_; }
  /// The number of elements.
  std::int64_t size() const { return checked().size_; }
  /// The address of the first element. It first waits for a copy from a device to arrive.
  const std::byte* data() const {
    checked();
    if (transfer_ != nullptr) await_transfer();
    return data_ != nullptr ? data_ : scalar_.data();
  }
  /// The copy that brings the elements from a device, or null for host memory.
  Transfer* transfer() const { return checked().transfer_; }

  /// One entry of the first dimension.
  View operator[](std::int64_t index) const;

  /// Copies the elements out in row-major order, as in `to_vector<float>()`. T must match dtype(),
  /// since nothing is converted.
  template <detail::Element T>
  std::vector<T> to_vector() const {
    require_dtype(detail::DTypeOf<T>::value);
    using Stored = std::conditional_t<std::same_as<T, bool>, std::uint8_t, T>;
    std::vector<Stored> elements(static_cast<std::size_t>(size()));
    copy_to(elements.data());
    if constexpr (std::same_as<T, bool>) {
      return std::vector<bool>(elements.begin(), elements.end());
    } else {
      return elements;
    }
  }
  /// The only element, as in `item<float>()`. T must match dtype().
  template <detail::Element T>
  T item() const {
    require_one_element();
    return to_vector<T>().front();
  }
  /// Copies the elements to `target` in row-major order: `size() * size_of(dtype())` bytes.
  void copy_to(void* target) const;

 private:
  // Remembers that it was moved from, if it held anything.
  struct Owner {
    Owner() = default;
    explicit Owner(std::shared_ptr<const void> held) : memory(std::move(held)) {}
    Owner(const Owner&) = default;
    Owner(Owner&& other) noexcept { *this = std::move(other); }
    Owner& operator=(const Owner&) = default;
    Owner& operator=(Owner&& other) noexcept {
      gone = std::exchange(other.gone, other.gone || other.memory != nullptr);
      memory = std::exchange(other.memory, nullptr);
      return *this;
    }
    ~Owner() = default;

    std::shared_ptr<const void> memory;
    bool gone = false;
  };

  const View& checked() const {
    if (owner_.gone) detail::raise_moved_from("View");
    return *this;
  }
  template <class R>
  static View of_range(R&& range) {
    if constexpr (std::ranges::borrowed_range<R>) {
      return View(std::ranges::data(range), detail::DTypeOf<std::ranges::range_value_t<R>>::value,
                  {static_cast<std::int64_t>(std::ranges::size(range))});
    } else {
      auto owned = std::make_shared<std::remove_cvref_t<R>>(std::forward<R>(range));
      View view = of_range(*owned);
      view.owner_.memory = std::move(owned);
      return view;
    }
  }
  void await_transfer() const;
  void require_dtype(DType wanted) const;
  void require_one_element() const;

  const std::byte* data_ = nullptr;  // Null for a scalar that is held in place.
  alignas(8) std::array<std::byte, 8> scalar_{};
  DType dtype_;
  std::int64_t size_ = 1;
  Shape shape_;
  Shape strides_;
  Owner owner_;
  Transfer* transfer_ = nullptr;  // It is the owner too.
};

}  // namespace rankwise
