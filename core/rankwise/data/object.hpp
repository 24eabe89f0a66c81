#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "rankwise/data/view.hpp"

namespace rankwise {

/// A row that carries its own type, as an item of a Python list does. Use it where the rows of one
/// field differ in kind, such as a string in one row and nothing in the next.
struct Object {
  /// Python's `None`.
  using None = std::monostate;
  /// Python's `bytes`.
  using Bytes = std::vector<std::byte>;
  /// Python's `list`.
  using List = std::vector<Object>;
  /// An integer that int64 cannot hold.
  struct BigInteger {
    /// Its decimal digits, after an optional minus sign.
    std::string digits;
  };
  /// A NumPy array or a tensor.
  class Array {
   public:
    /// Holds `values`. With `is_tensor`, Python returns them as a tensor.
    explicit Array(View values, bool is_tensor = false)
        : values_(std::make_shared<const View>(std::move(values))), is_tensor_(is_tensor) {}
    /// The elements.
    const View& values() const {
      if (!values_) detail::raise_moved_from("Object");
      return *values_;
    }
    /// Whether Python returns the elements as a tensor rather than a NumPy array.
    bool is_tensor() const { return is_tensor_; }

   private:
    std::shared_ptr<const View> values_;  // A View is ten times the size of the other alternatives.
    bool is_tensor_;
  };
  /// Python's `tuple`.
  struct Tuple {
    /// The items, in order.
    List items;
  };
  /// Python's `dict`.
  struct Dict {
    /// Each key, followed by its value.
    List items;
  };
  /// A tuple whose items have names.
  struct NamedTuple {
    /// Each name, which is text, followed by its value.
    List items;
  };
  /// A dict whose keys Python also reads as attributes.
  struct NamedDict {
    /// Each name, which is text, followed by its value.
    List items;
  };

  /// The row's value. The order of the alternatives is part of the wire format.
  std::variant<None, bool, std::int64_t, BigInteger, double, std::string, Bytes, Array, List, Tuple,
               Dict, NamedTuple, NamedDict>
      value{};
};

}  // namespace rankwise
