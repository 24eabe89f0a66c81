#pragma once

#include <concepts>
#include <initializer_list>
#include <memory>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>
#include <vector>

#include "rankwise/data/view.hpp"

namespace rankwise {

namespace detail {

using KeyTexts = std::vector<std::string>;

template <class R>
concept TextRange = std::ranges::input_range<R> &&
                    std::convertible_to<std::ranges::range_reference_t<R>, std::string_view>;

}  // namespace detail

/// The keys that split a metric, such as each row's task, language or expert. Keys are shaped like
/// the values' leading dimensions: one key for all values, one for each row, or one for each
/// element. They are UTF-8 text or integers. The integer 3 is the same key as "3".
class Keys {
 public:
  /// Integer keys, from anything that converts to a View.
  template <std::convertible_to<View> Integers>
  Keys(Integers&& integers) : numbers_(std::forward<Integers>(integers)) {}
  /// Integer keys from a braced list, as in `{0, 0, 1}`.
  template <std::integral T>
  Keys(std::initializer_list<T> integers) : numbers_(integers) {}

  /// One text key for all values.
  template <std::convertible_to<std::string_view> Text>
  Keys(const Text& text) : Keys(detail::KeyTexts{std::string(text)}, Shape()) {}
  /// A text key for each row, from a range of strings.
  template <class List>
    requires detail::TextRange<const List&>
  Keys(const List& texts)
      : Keys(detail::KeyTexts(std::ranges::begin(texts), std::ranges::end(texts)), std::nullopt) {}
  /// A text key for each row, as in `{"code", "maths"}`.
  Keys(std::initializer_list<const char*> texts)
      : Keys(detail::KeyTexts(texts.begin(), texts.end()), std::nullopt) {}
  /// Text keys of this shape, in row-major order. Without a shape, they have one dimension.
  Keys(std::vector<std::string> texts, const std::optional<Shape>& shape);

  // A move copies, since the numbers mean nothing without their texts.
  Keys(const Keys&) = default;
  Keys& operator=(const Keys&) = default;
  ~Keys() = default;

 private:
  friend class Recorder;

  View numbers_;  // The keys themselves, or their places among the texts.
  std::shared_ptr<const detail::KeyTexts> texts_;
};

}  // namespace rankwise
