#include "rankwise/metrics/keys.hpp"

#include <numeric>

#include "rankwise/base/error.hpp"
#include "rankwise/base/text.hpp"

namespace rankwise {
namespace {

View places(std::int64_t count, const Shape& shape) {
  if (detail::element_count(shape) != count) {
    throw InputError(ErrorCode::invalid_shape,
                     detail::concat("Keys of shape ", to_string(shape), " were given ",
                                    detail::counted(count, "text"), ". Give one for each entry."));
  }
  if (shape.empty()) return 0;
  const auto numbers = std::make_shared<std::vector<std::int64_t>>(static_cast<std::size_t>(count));
  std::iota(numbers->begin(), numbers->end(), 0);
  return {numbers->data(), DType::int64, shape, detail::row_major_strides(shape), numbers};
}

}  // namespace

Keys::Keys(std::vector<std::string> texts, const std::optional<Shape>& shape)
    : numbers_(places(std::ssize(texts), shape.value_or(Shape{std::ssize(texts)}))),
      texts_(std::make_shared<const detail::KeyTexts>(std::move(texts))) {
  for (const std::string& text : *texts_) {
    if (detail::is_utf8(text)) continue;
    throw InputError(ErrorCode::invalid_name,
                     detail::concat("The key ", detail::quote(text),
                                    " is not UTF-8. Give it another, or a number."));
  }
}

}  // namespace rankwise
