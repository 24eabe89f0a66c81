#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <utility>

#include "rankwise/metrics/report.hpp"

namespace rankwise {

/// The function that Metrics::derive takes. Pass a lambda that takes a `const Report&` and returns
/// an integer, a float, a Number, or a `std::optional` of one. The derived value is absent if the
/// lambda returns nullopt or reads an absent result.
class Derivation {
 public:
  /// No function, which removes a derived value.
  Derivation(std::nullptr_t /*none*/) {}
  /// Holds the function. Copies share it.
  template <std::invocable<const Report&> Function>
  Derivation(Function function)
      : function_([held = std::make_shared<Function>(std::move(function))](const Report& report) {
          return result_of(std::invoke(*held, report));
        }) {}

  /// Whether there is a function.
  explicit operator bool() const { return static_cast<bool>(function_); }
  // Not operator(), or the template above would compete with the copy constructor.
  /// Calls the function.
  std::optional<Number> value_for(const Report& report) const { return function_(report); }

 private:
  static std::optional<Number> result_of(Number number) { return number; }
  static std::optional<Number> result_of(std::floating_point auto number) {
    return Number(static_cast<double>(number));
  }
  template <std::integral Integer>
  static std::optional<Number> result_of(Integer number) {
    if (!std::in_range<std::int64_t>(+number)) refuse_integer();
    return Number(static_cast<std::int64_t>(number));
  }
  template <class T>
  static std::optional<Number> result_of(const std::optional<T>& number) {
    return number ? result_of(*number) : std::nullopt;
  }
  [[noreturn]] static void refuse_integer();

  std::function<std::optional<Number>(const Report&)> function_;
};

}  // namespace rankwise
