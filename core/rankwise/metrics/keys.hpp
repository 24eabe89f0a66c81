#pragma once

#include <concepts>
#include <initializer_list>
#include <memory>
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

/// What splits a metric: a task, a language, a prompt. There is a key for each entry of the values'
/// first dimension, or one for all. Keys are UTF-8 text, or integers, which stand for their digits.
class Keys {
 public:
  template <std::convertible_to<View> Integers>
  Keys(Integers&& integers) : numbers_(std::forward<Integers>(integers)) {}
  template <std::integral T>
  Keys(std::initializer_list<T> integers) : numbers_(integers) {}

  template <std::convertible_to<std::string_view> Text>
  Keys(const Text& text) : Keys(detail::KeyTexts{std::string(text)}, /*listed=*/false) {}
  template <class List>
    requires detail::TextRange<const List&>
  Keys(const List& texts)
      : Keys(detail::KeyTexts(std::ranges::begin(texts), std::ranges::end(texts)),
             /*listed=*/true) {}
  Keys(std::initializer_list<const char*> texts)
      : Keys(detail::KeyTexts(texts.begin(), texts.end()), /*listed=*/true) {}

  // A move copies, since the numbers mean nothing without their texts.
  Keys(const Keys&) = default;
  Keys& operator=(const Keys&) = default;
  ~Keys() = default;

 private:
  friend class Recorder;

  Keys(detail::KeyTexts texts, bool listed);

  View numbers_;  // The keys themselves, or their places among the texts.
  std::shared_ptr<const detail::KeyTexts> texts_;
};

}  // namespace rankwise
