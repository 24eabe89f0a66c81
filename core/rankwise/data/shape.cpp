#include "rankwise/data/shape.hpp"

#include <ostream>

#include "rankwise/base/error.hpp"
#include "rankwise/base/text.hpp"

namespace rankwise {

void Shape::refuse(std::size_t dimensions) {
  throw InputError(ErrorCode::limit_exceeded,
                   detail::concat("An array has ", dimensions, " dimensions, and the limit is ",
                                  limits::dimensions, ". Flatten some of them."));
}

std::string to_string(const Shape& shape) {
  std::string out;
  for (const std::int64_t number : shape) out += detail::concat(out.empty() ? "" : ", ", number);
  return detail::concat("[", out, "]");
}

std::ostream& operator<<(std::ostream& out, const Shape& shape) { return out << to_string(shape); }

namespace detail {

Shape row_major_strides(const Shape& shape) {
  Shape strides = shape;
  std::int64_t stride = 1;
  for (std::size_t dimension = shape.size(); dimension-- > 0;) {
    strides[dimension] = stride;
    stride *= std::max<std::int64_t>(shape[dimension], 1);
  }
  return strides;
}

}  // namespace detail
}  // namespace rankwise
