// Building error messages. <format> is absent from GCC 12 and large in WebAssembly.
#pragma once

#include <concepts>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace rankwise::detail {

/// Lists in messages stop after this many items.
inline constexpr std::size_t most_listed = 8;

inline void append(std::string& out, std::string_view text) { out += text; }
void append(std::string& out, std::integral auto number) { out += std::to_string(number); }
/// For messages: few digits, which read back as the same number.
void append(std::string& out, double number);

std::string concat(const auto&... parts) {
  std::string out;
  (append(out, parts), ...);
  return out;
}

/// The length of the longest prefix that is well-formed UTF-8.
std::size_t utf8_prefix(std::string_view text);
inline bool is_utf8(std::string_view text) { return utf8_prefix(text) == text.size(); }

/// The text with control characters and malformed UTF-8 escaped, and cut after `most` bytes.
std::string printable(std::string_view text, std::size_t most);
/// A user's name or label, in quotes and safe to print.
std::string quote(std::string_view text);

/// "1 row", "2 rows".
std::string counted(std::int64_t count, std::string_view noun);
/// "0, 2, 5 to 8", for ascending numbers. `total` may count more than are given.
std::string list_numbers(std::span<const std::int64_t> numbers, std::int64_t total);
/// "rank 1", "ranks 0, 2 to 7".
std::string list_ranks(std::span<const int> ranks);
/// The keys of a map, quoted.
std::string list_names(const auto& map) {
  std::string out = map.empty() ? "none" : "";
  std::size_t listed = 0;
  for (const auto& entry : map) {
    if (listed == most_listed) return concat(out, " and ", map.size() - listed, " more");
    out += concat(listed++ == 0 ? "" : ", ", quote(entry.first));
  }
  return out;
}

/// Groups ranks by their answer to one question, for errors that show how the ranks differ.
class RankAnswers {
 public:
  /// Ranks answer in ascending order.
  void add(int rank, const std::string& answer) { ranks_by_answer_[answer].push_back(rank); }
  bool empty() const { return ranks_by_answer_.empty(); }
  bool unanimous() const { return ranks_by_answer_.size() <= 1; }
  std::vector<int> ranks() const;
  /// "float32 on ranks 0, 2; int32 on rank 1".
  std::string summary() const;

 private:
  std::map<std::string, std::vector<int>> ranks_by_answer_;
};

/// Refuses a name that is empty, too long or not UTF-8. `role` is "metric" or "field".
void check_name(std::string_view name, std::string_view role);
/// Refuses one more name where there are `in_use` already and the limit is reached.
void check_room_for_name(std::size_t in_use, std::string_view name);

}  // namespace rankwise::detail
