// Numbers as the page spells them, and the limits of a setting.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace lessons {

/// With `digits` significant digits, and no zeros at the end.
std::string with_digits(double value, int digits);
/// With five significant digits or three decimals, whichever shows more.
std::string briefly(double value);
/// Like `briefly`, with as many more digits as it takes to differ from `other`.
std::string apart_from(double value, double other);
/// "12,345 rows".
std::string counted(std::int64_t count, std::string_view noun, std::string_view plural = {});

/// Raises an InputError that names the setting, unless it lies within the limits.
void require_within(std::string_view setting, double value, int least, int most);

}  // namespace lessons
