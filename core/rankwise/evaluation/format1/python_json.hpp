// The JSON that Python wrote into snapshots of format 1: no spaces, and with NaN and Infinity.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "rankwise/data/object.hpp"

namespace rankwise::detail {

// Each of these two consumes what it finds at the start of `rest`.
bool take(std::string_view& rest, std::string_view word);
std::optional<std::string> take_json_string(std::string_view& rest);

/// Returns nullopt unless the whole text is one object.
std::optional<Object> read_python_json(std::string_view text);

}  // namespace rankwise::detail
