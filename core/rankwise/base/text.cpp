#include "rankwise/base/text.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdio>
#include <cstdlib>

#include "rankwise/base/error.hpp"
#include "rankwise/base/limits.hpp"
#include "rankwise/base/wire.hpp"

namespace rankwise::detail {
namespace {

// The length of the character that opens the text, or 0 if it is malformed.
std::size_t character_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  if (lead < 0x80) return 1;
  if (lead < 0xC2 || lead > 0xF4) return 0;
  const std::size_t length = 2U + (lead >= 0xE0 ? 1U : 0U) + (lead >= 0xF0 ? 1U : 0U);
  if (text.size() < length) return 0;

  std::uint32_t code_point = lead & (0x7FU >> length);
  for (const char next : text.substr(1, length - 1)) {
    const auto byte = static_cast<unsigned char>(next);
    if ((byte & 0xC0U) != 0x80U) return 0;
    code_point = (code_point << 6) | (byte & 0x3FU);
  }
  constexpr std::array<std::uint32_t, 5> smallest_of_length{0, 0, 0x80, 0x800, 0x10000};
  const bool surrogate = code_point >= 0xD800 && code_point <= 0xDFFF;
  const bool in_range = code_point >= smallest_of_length[length] && code_point <= 0x10FFFF;
  return in_range && !surrogate ? length : 0;
}

}  // namespace

void append(std::string& out, double number) {
  std::array<char, 32> digits{};
#ifdef __EMSCRIPTEN__
  // The tables of to_chars would be an eighth of the page.
  for (int precision = 15; precision <= 17; ++precision) {
    std::snprintf(digits.data(), digits.size(), "%.*g", precision, number);
    if (std::strtod(digits.data(), nullptr) == number) break;
  }
#else
  std::to_chars(digits.data(), &digits.back(), number);
#endif
  out += digits.data();
}

std::size_t utf8_prefix(std::string_view text) {
  std::size_t valid = 0;
  // Every recording checks its name, and most names are ASCII.
  while (valid < text.size()) {
    const ByteSpan next = bytes_of(text.substr(valid, 8));
    if ((word_of(next) & 0x8080808080808080U) != 0) break;
    valid += next.size();
  }
  while (valid < text.size()) {
    const bool ascii = static_cast<unsigned char>(text[valid]) < 0x80;
    const std::size_t length = ascii ? 1 : character_length(text.substr(valid));
    if (length == 0) break;
    valid += length;
  }
  return valid;
}

std::string printable(std::string_view text, std::size_t most) {
  constexpr std::string_view hex = "0123456789abcdef";
  std::string out;
  while (!text.empty() && out.size() < most) {
    const auto lead = static_cast<unsigned char>(text.front());
    const std::size_t length = character_length(text);
    if (length == 0 || lead < 0x20 || lead == 0x7F) {
      out +=
          lead == '\n' ? "\\n" : concat("\\x", hex.substr(lead >> 4, 1), hex.substr(lead & 15, 1));
      text.remove_prefix(1);
    } else {
      out += text.substr(0, length);
      text.remove_prefix(length);
    }
  }
  return text.empty() ? out : out + "...";
}

std::string quote(std::string_view text) { return concat("\"", printable(text, 200), "\""); }

std::string counted(std::int64_t count, std::string_view noun) {
  return concat(count, " ", noun, count == 1 ? "" : "s");
}

std::string list_numbers(std::span<const std::int64_t> numbers, std::int64_t total) {
  std::string out;
  std::size_t next = 0;
  for (std::size_t listed = 0; listed < most_listed && next < numbers.size(); ++listed) {
    std::size_t last = next;
    while (last + 1 < numbers.size() && numbers[last + 1] - 1 == numbers[last]) ++last;
    if (last == next + 1) last = next;
    out += concat(next == 0 ? "" : ", ", numbers[next]);
    if (last > next) out += concat(" to ", numbers[last]);
    next = last + 1;
  }
  const std::int64_t unlisted = total - static_cast<std::int64_t>(next);
  return unlisted > 0 ? concat(out, " and ", unlisted, " more") : out;
}

std::string list_ranks(std::span<const int> ranks) {
  const std::vector<std::int64_t> numbers(ranks.begin(), ranks.end());
  return concat(ranks.size() == 1 ? "rank " : "ranks ", list_numbers(numbers, std::ssize(numbers)));
}

std::vector<int> RankAnswers::ranks() const {
  std::vector<int> all;
  for (const auto& [answer, ranks] : ranks_by_answer_) {
    all.insert(all.end(), ranks.begin(), ranks.end());
  }
  std::ranges::sort(all);
  return all;
}

std::string RankAnswers::summary() const {
  std::multimap<int, std::string> by_first_rank;
  for (const auto& [answer, ranks] : ranks_by_answer_) {
    by_first_rank.emplace(ranks.front(), concat(answer, " on ", list_ranks(ranks)));
  }
  std::string out;
  std::size_t listed = 0;
  for (const auto& [first_rank, line] : by_first_rank) {
    if (listed == most_listed) return concat(out, "; and ", by_first_rank.size() - listed, " more");
    out += concat(listed++ == 0 ? "" : "; ", line);
  }
  return out;
}

void check_name(std::string_view name, std::string_view role) {
  if (name.size() > limits::name_bytes) {
    throw InputError(ErrorCode::limit_exceeded,
                     concat("The ", role, " name ", quote(name), " has ", name.size(),
                            " bytes. Shorten it to ", limits::name_bytes, " at most."));
  }
  if (name.empty() || !is_utf8(name)) {
    throw InputError(ErrorCode::invalid_name, concat("The ", role, " name ", quote(name),
                                                     " is empty or not UTF-8. Give it another."));
  }
}

void check_room_for_name(std::size_t in_use, std::string_view name) {
  if (in_use < limits::names) return;
  throw InputError(ErrorCode::limit_exceeded,
                   concat("There is no room for ", quote(name), ": the limit of ", limits::names,
                          " names is reached. For a value per sample, collect rows instead."));
}

}  // namespace rankwise::detail
