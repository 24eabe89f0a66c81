#include "rankwise/data/elements.hpp"

#include <algorithm>
#include <cstring>
#include <limits>
#include <optional>

#include "rankwise/base/error.hpp"
#include "rankwise/base/text.hpp"

namespace rankwise::detail {
namespace {

// A format says how a dtype is stored, and converts between its bits and terms.

template <class T>
struct IntegerFormat {
  using Bits = T;
  static Term decode(T bits) { return term_of_integer(bits); }
  static std::optional<T> encode(const Term& term) {
    if constexpr (std::same_as<T, std::uint64_t>) {
      return term.negative && !term.is_zero() ? std::nullopt : whole_magnitude(term);
    } else {
      const std::optional<std::int64_t> value = to_int64(term);
      if (!value || !std::in_range<T>(*value)) return std::nullopt;
      return static_cast<T>(*value);
    }
  }
};

struct BoolFormat {
  using Bits = std::uint8_t;
  static Term decode(Bits bits) { return term_of_integer(bits != 0); }
  static std::optional<Bits> encode(const Term& term) {
    const std::optional<Bits> value = IntegerFormat<Bits>::encode(term);
    return value && *value <= 1 ? value : std::nullopt;
  }
};

template <class T, int ExponentBits, int FractionBits>
struct FloatFormat {
  using Bits = T;
  static Term decode(T bits) { return term_of_float_bits<ExponentBits, FractionBits>(bits); }
  static std::optional<T> encode(const Term& term) {
    const auto bits = static_cast<T>(round_to_float_bits(term, ExponentBits, FractionBits));
    if (decode(bits).form != term.form) return std::nullopt;
    return bits;
  }
};

template <class Visitor>
auto with_format(DType dtype, Visitor visitor) {
  switch (dtype) {
    case DType::boolean: return visitor(BoolFormat{});
    case DType::int8: return visitor(IntegerFormat<std::int8_t>{});
    case DType::int16: return visitor(IntegerFormat<std::int16_t>{});
    case DType::int32: return visitor(IntegerFormat<std::int32_t>{});
    case DType::int64: return visitor(IntegerFormat<std::int64_t>{});
    case DType::uint8: return visitor(IntegerFormat<std::uint8_t>{});
    case DType::uint16: return visitor(IntegerFormat<std::uint16_t>{});
    case DType::uint32: return visitor(IntegerFormat<std::uint32_t>{});
    case DType::uint64: return visitor(IntegerFormat<std::uint64_t>{});
    case DType::float16: return visitor(FloatFormat<std::uint16_t, 5, 10>{});
    case DType::bfloat16: return visitor(FloatFormat<std::uint16_t, 8, 7>{});
    case DType::float32: return visitor(FloatFormat<std::uint32_t, 8, 23>{});
    case DType::float64: break;
  }
  return visitor(FloatFormat<std::uint64_t, 11, 52>{});
}

}  // namespace

Cursor::Cursor(const View& view, const Shape& shape) : base_(view.data()) {
  const auto element_size = static_cast<std::int64_t>(size_of(view.dtype()));
  // Dimensions that continue one another become one, so a contiguous array is a single run.
  for (std::size_t dimension = 0; dimension < shape.size(); ++dimension) {
    const std::int64_t extent = shape[dimension];
    remaining_ *= extent;
    if (extent <= 1) continue;
    const std::int64_t stride =
        dimension < view.shape().size() ? view.strides()[dimension] * element_size : 0;
    if (!extents_.empty() && strides_[strides_.size() - 1] == stride * extent) {
      extents_[extents_.size() - 1] *= extent;
      strides_[strides_.size() - 1] = stride;
    } else {
      extents_.push_back(extent);
      strides_.push_back(stride);
      index_.push_back(0);
    }
  }
}

Cursor::Run Cursor::next(std::int64_t most) {
  if (remaining_ == 0) return {};
  if (extents_.empty()) return {base_, 0, std::exchange(remaining_, 0)};

  std::size_t dimension = extents_.size() - 1;
  const Run run{base_ + offset_, strides_[dimension],
                std::min(most, extents_[dimension] - index_[dimension])};
  remaining_ -= run.count;
  index_[dimension] += run.count;
  offset_ += run.count * run.stride;
  for (; dimension > 0 && index_[dimension] == extents_[dimension]; --dimension) {
    offset_ += strides_[dimension - 1] - (extents_[dimension] * strides_[dimension]);
    index_[dimension] = 0;
    ++index_[dimension - 1];
  }
  return run;
}

std::size_t checked_byte_size(const View& array, std::int64_t more) {
  const std::uint64_t size = byte_size(array);
  if (size + static_cast<std::uint64_t>(more) > limits::payload_bytes ||
      !std::in_range<std::size_t>(size)) {
    throw InputError(
        ErrorCode::limit_exceeded,
        concat("An array of shape ", to_string(array.shape()), " is past the limit of ",
               limits::payload_bytes, " bytes. Pass it in pieces."));
  }
  return static_cast<std::size_t>(size);
}

void TermReader::read(std::span<Term> terms) {
  with_format(dtype_, [&]<class Format>(Format) {
    while (!terms.empty()) {
      const Cursor::Run run = cursor_.next(std::ssize(terms));
      for (std::int64_t i = 0; i < run.count; ++i) {
        typename Format::Bits bits{};
        std::memcpy(&bits, run.data + (i * run.stride), sizeof bits);
        terms[static_cast<std::size_t>(i)] = Format::decode(bits);
      }
      terms = terms.subspan(static_cast<std::size_t>(run.count));
    }
  });
}

void require_integers(const View& view, std::string_view what) {
  // An empty list often has a floating dtype by default, and holds nothing that could be wrong.
  if (view.size() > 0 && (is_floating(view.dtype()) || view.dtype() == DType::boolean)) {
    throw InputError(ErrorCode::invalid_dtype,
                     concat("The ", what, " have dtype ", to_string(view.dtype()),
                            ". Pass them as integers, without rounding any."));
  }
}

std::vector<std::int64_t> read_integers(const View& view, std::string_view what) {
  require_integers(view, what);
  std::vector<std::int64_t> integers(static_cast<std::size_t>(view.size()));
  if (view.dtype() == DType::int64) {
    view.copy_to(integers.data());
    return integers;
  }
  TermReader reader(view);
  for (std::int64_t& integer : integers) {
    // A uint64 beyond int64 saturates, and so stays out of any range that it is checked against.
    integer = to_int64(reader.next()).value_or(std::numeric_limits<std::int64_t>::max());
  }
  return integers;
}

bool store_term(const Term& term, DType dtype, std::byte* target) {
  return with_format(dtype, [&]<class Format>(Format) {
    const auto bits = Format::encode(term);
    if (bits) std::memcpy(target, &*bits, sizeof *bits);
    return bits.has_value();
  });
}

View first_rows(const View& view, std::int64_t count) {
  if (view.shape().empty()) return view;
  Shape shape = view.shape();
  shape[0] = count;
  return View(view.data(), view.dtype(), shape, view.strides());
}

View rows_between(const View& view, std::int64_t first, std::int64_t end) {
  Shape shape = view.shape();
  shape[0] = end - first;
  const auto row_bytes = view.strides()[0] * static_cast<std::int64_t>(size_of(view.dtype()));
  return View(view.data() + (first * row_bytes), view.dtype(), shape, view.strides());
}

}  // namespace rankwise::detail
