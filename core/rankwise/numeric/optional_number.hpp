// The bytes of a result that may be absent.
#pragma once

#include <cstdint>
#include <optional>

#include "rankwise/base/wire.hpp"
#include "rankwise/numeric/number.hpp"
#include "rankwise/numeric/term.hpp"

namespace rankwise::detail {

/// The numbers are part of the wire format and of snapshots.
enum class NumberTag : std::uint8_t { absent = 0, int64 = 1, float64 = 2 };

inline void write_optional_number(Writer& out, const std::optional<Number>& number) {
  if (!number) {
    out.count(static_cast<int>(NumberTag::absent));
  } else if (number->is_integer()) {
    out.count(static_cast<int>(NumberTag::int64));
    out.integer(number->integer());
  } else {
    out.count(static_cast<int>(NumberTag::float64));
    write_term(out, term_of_double(*number));
  }
}

inline std::optional<Number> read_optional_number(Reader& in) {
  const auto tag = static_cast<NumberTag>(in.count(static_cast<int>(NumberTag::float64)));
  if (tag == NumberTag::absent) return std::nullopt;
  return tag == NumberTag::int64 ? Number(in.integer()) : Number(to_double(read_term(in)));
}

}  // namespace rankwise::detail
