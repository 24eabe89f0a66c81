// rankwise_array, to and from the core's views, texts and lists of ids.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "rankwise/data/indices.hpp"
#include "rankwise/data/view.hpp"

#include "rankwise.h"

namespace rankwise::c {

/// For a device array, this queues the copy.
View view_of(const rankwise_array& array);
/// Of an array of RANKWISE_TEXT.
std::vector<std::string_view> texts_of(const rankwise_array& array);

/// Whether an array among the options was given. One that has only lost its dtype was.
inline bool is_given(const rankwise_array& array) {
  return array.dtype != 0 || array.data != nullptr || array.ndim != 0;
}

inline std::optional<View> optional_view_of(const rankwise_array& array) {
  return is_given(array) ? std::optional(view_of(array)) : std::nullopt;
}

/// The view must be contiguous, and something else must keep its elements alive.
rankwise_array array_of(const View& view);

/// Holds a list that the caller reads as a vector.
class List {
 public:
  explicit List(std::vector<std::string> texts);
  explicit List(const Indices& ids);
  // A copy would point into the original.
  List(const List&) = delete;
  List& operator=(const List&) = delete;
  ~List() = default;

  rankwise_array array() const { return array_; }

 private:
  void point_to_texts();

  std::vector<std::int64_t> numbers_;
  std::vector<std::string> texts_;
  std::vector<const char*> pointers_;
  rankwise_array array_{};
};

/// Makes the list when it is first asked for, since the ids of a dataset may be many.
rankwise_array cached(std::optional<List>& list, const auto& source) {
  return (list ? *list : list.emplace(source)).array();
}

}  // namespace rankwise::c
