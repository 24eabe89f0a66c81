#include "lessons/column.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <optional>

#include "rankwise/base/text.hpp"

#include "lessons/dataset.hpp"
#include "stage/numbers.hpp"

namespace lessons {
namespace {

using rankwise::detail::concat;
using Text = std::string_view;

constexpr std::size_t most_headers = 3;
constexpr double largest_score = 1e100;
constexpr Text digits = "0123456789";

// Spaces of all kinds, and the byte order mark.
constexpr std::array<Text, 7> blanks{" ", "\t", "\u00A0", "\u202F", "\u2009", "\u200B", "\uFEFF"};
// What spreadsheets and data frames write where a value is missing.
constexpr auto absences = std::to_array<Text>(
    {"nan", "-nan", "na", "n/a", "<na>", "null", "none", "inf", "-inf", "infinity", "-", "#n/a"});

/// One line, read in both ways: is "1,250" a bit more than one, or more than a thousand?
struct Line {
  std::size_t number;
  Text text;
  std::optional<double> with_point;
  std::optional<double> with_comma;
};

// Safe to print, with a sign that a reader knows for each tab.
std::string legible(Text text, std::size_t most) {
  std::string signs;
  for (const char& each : text) signs += each == '\t' ? Text(" ⇥ ") : Text(&each, 1);
  return rankwise::detail::printable(signs, most);
}

[[noreturn]] void refuse(const std::string& message) {
  throw rankwise::InputError(rankwise::ErrorCode::invalid_argument, message);
}

[[noreturn]] void refuse(const Line& line, Text problem) {
  refuse(concat("Line ", line.number, " has “", legible(line.text, 40), "”", problem));
}

bool drop_prefix(Text& text, Text prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

bool drop_suffix(Text& text, Text suffix) {
  if (!text.ends_with(suffix)) return false;
  text.remove_suffix(suffix.size());
  return true;
}

Text trimmed(Text text) {
  const auto drop = [&](Text blank) {
    return drop_prefix(text, blank) || drop_suffix(text, blank);
  };
  while (std::ranges::any_of(blanks, drop)) continue;
  return text;
}

// Without the quotes of CSV, or the separators that empty columns beside it leave. Commas to its
// left stay, since one may be a decimal mark.
Text cell_of(Text line) {
  line = trimmed(line);
  while (drop_suffix(line, ",") || drop_suffix(line, ";") || drop_prefix(line, ";"))
    line = trimmed(line);
  const bool quoted = line.size() >= 2 && line.front() == '"' && line.back() == '"';
  return quoted ? trimmed(line.substr(1, line.size() - 2)) : line;
}

/// A cell with empty ones to its left, as CSV writes them.
struct Indented {
  std::size_t commas = 0;
  Text cell;
  /// False if the line goes on to another value.
  bool alone = true;
};

Indented after_commas(Text text) {
  std::size_t commas = 0;
  for (; drop_prefix(text, ","); text = trimmed(text)) ++commas;
  if (commas == 0) return {0, text};
  // Where commas part the cells, a cell that holds one is in quotes.
  return {commas, cell_of(text), text.starts_with('"') || text.find(',') == Text::npos};
}

// In lower case, and with the full-width digits and signs of East Asian keyboards as ASCII.
std::string simplified(Text text) {
  std::string simple;
  while (!text.empty()) {
    const bool wide = text.size() >= 3 && drop_prefix(text, "\xEF\xBC");
    const int letter = static_cast<unsigned char>(text.front()) - (wide ? 0x60 : 0);
    simple += static_cast<char>(letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter);
    text.remove_prefix(1);
  }
  return simple;
}

// Moves the digits at the front of `text` to `plain`, and returns how many there were.
std::size_t take_digits(Text& text, std::string& plain) {
  const std::size_t count = std::min(text.find_first_not_of(digits), text.size());
  plain += text.substr(0, count);
  text.remove_prefix(count);
  return count;
}

bool take_minus(Text& text) {
  return !drop_prefix(text, "+") && (drop_prefix(text, "-") || drop_prefix(text, "\u2212"));
}

// A whole number, perhaps in groups of three digits.
bool take_whole_part(Text& text, Text separator, std::string& plain) {
  const bool leading_zero = text.starts_with('0');
  const std::size_t first_group = take_digits(text, plain);
  const std::array<Text, 6> separators{separator, " ", "\u00A0", "\u202F", "'", "\u2019"};
  while (std::ranges::any_of(separators, [&](Text each) { return drop_prefix(text, each); })) {
    if (leading_zero || first_group < 1 || first_group > 3 || take_digits(text, plain) != 3)
      return false;
  }
  return true;
}

std::optional<double> read_number(Text text, Text decimal_mark, Text separator) {
  const bool percent = drop_suffix(text, "%");
  text = trimmed(text);
  const bool negative = take_minus(text);
  std::string plain;
  if (!take_whole_part(text, separator, plain)) return std::nullopt;
  std::int64_t exponent = percent ? -2 : 0;
  if (drop_prefix(text, decimal_mark))
    exponent -= static_cast<std::int64_t>(take_digits(text, plain));
  if (drop_prefix(text, "e")) {
    std::string power = take_minus(text) ? "-" : "";
    const std::size_t length = take_digits(text, power);
    if (length < 1 || length > 4) return std::nullopt;
    exponent += std::stoi(power);
  }
  if (plain.empty() || !text.empty()) return std::nullopt;
  // With no decimal mark left, the locale has no say, and 12.3% is rounded once, as 0.123 is.
  return std::strtod(concat(negative ? "-" : "", plain, "e", exponent).c_str(), nullptr);
}

Line read_line(std::size_t number, Text text) {
  const std::string word = simplified(text);
  if (word == "true" || word == "false") {
    const double value = word == "true" ? 1 : 0;
    return {number, text, value, value};
  }
  return {number, text, read_number(word, ".", ","), read_number(word, ",", ".")};
}

bool is_score(Text text) {
  const Line line = read_line(0, text);
  return line.with_point || line.with_comma;
}

// Of any script. The bytes C2, E2 and EF begin signs, such as those of currencies, and dashes.
bool begins_letter(char each) {
  const auto byte = static_cast<unsigned char>(each);
  return (each >= 'a' && each <= 'z') || (byte > 0xC2 && byte != 0xE2 && byte < 0xEF);
}

// #N/A, #DIV/0! and #Name?, but not #Correct.
bool is_error_value(Text text) {
  if (text.size() < 2 || text[0] != '#' || text[1] < 'A' || text[1] > 'Z') return false;
  return text.ends_with('!') || text.ends_with('?') ||
         std::ranges::none_of(text, [](char each) { return each >= 'a' && each <= 'z'; });
}

// "5-shot" and "0/1 acc", but neither "3 points" nor "1-jan", which a spreadsheet makes of 1.1.
bool is_name_with_number(Text word) {
  const std::size_t joint = word.find_first_not_of(digits);
  if (joint == 0 || joint == Text::npos || Text("-_/").find(word[joint]) == Text::npos)
    return false;
  return std::ranges::count_if(word, begins_letter) > (word.find(' ') == Text::npos ? 3 : 0);
}

// A damaged first score must not pass for a header, and so be lost.
bool may_be_header(Text text, bool below_header) {
  const std::string word = simplified(text);
  const Text first_cell = Text(word).substr(0, word.find_first_of(",;\t"));
  const Text last_word = Text(word).substr(word.find_last_of(' ') + 1);
  if (is_score(first_cell) || (below_header && is_score(last_word))) return false;
  if (is_error_value(text) || std::ranges::count(absences, word) > 0) return false;
  const std::size_t digit = word.find_first_of(digits);
  return digit == Text::npos || std::ranges::any_of(word.substr(0, digit), begins_letter) ||
         is_name_with_number(word);
}

[[noreturn]] void refuse_as_no_number(const Line& line) {
  const bool several = after_commas(line.text).cell.find_first_of("\t;,") != Text::npos;
  refuse(line, several
                   ? ", which looks like several values. Paste one column, a score on each line."
                   : ", which is not a score. Put a number, a percentage, TRUE or FALSE there, or "
                     "delete the line.");
}

struct Sheet {
  std::vector<Text> headers;
  std::vector<Line> lines;
  /// Whether a line ends with a comma, which no decimal mark does.
  bool has_empty_cells = false;
};

Sheet read_sheet(Text text) {
  Sheet sheet;
  auto& [headers, lines, has_empty_cells] = sheet;
  for (std::size_t number = 1; !text.empty(); ++number) {
    const std::size_t end = std::min(text.find_first_of("\r\n"), text.size());
    const Text cell = cell_of(text.substr(0, end));
    has_empty_cells |= trimmed(text.substr(0, end)).ends_with(',');
    text.remove_prefix(end);
    drop_prefix(text, "\r");
    drop_prefix(text, "\n");
    if (cell.empty()) continue;

    const Line line = read_line(number, cell);
    const Indented indented = after_commas(cell);
    if (line.with_point || line.with_comma || (indented.alone && is_score(indented.cell))) {
      if (std::ssize(lines) == most_samples)
        refuse(line, concat(", and the limit is ", counted(most_samples, "score"),
                            ". Delete it and all below."));
      lines.push_back(line);
    } else if (lines.empty() && headers.size() < most_headers &&
               may_be_header(indented.cell, !headers.empty())) {
      headers.push_back(cell);
    } else {
      refuse_as_no_number(line);
    }
  }
  return sheet;
}

// Is ",5" a half, or a 5 with an empty cell to its left?
bool commas_part_cells(const Sheet& sheet, DecimalMark mark) {
  const auto is_indented = [](const Line& line) { return line.text.starts_with(','); };
  if (std::ranges::none_of(sheet.lines, is_indented)) return false;
  if (sheet.has_empty_cells || mark == DecimalMark::point ||
      (!sheet.headers.empty() && sheet.headers.back().starts_with(',')) ||
      std::ranges::any_of(sheet.lines,
                          [&](const Line& line) { return is_indented(line) && !line.with_comma; }))
    return true;
  if (mark == DecimalMark::comma || !std::ranges::all_of(sheet.lines, is_indented)) return false;
  for (const Line& line : sheet.lines) {
    if (line.with_comma == 0) continue;
    refuse(line, concat(", which could be ", briefly(line.with_comma.value_or(0)), ", or ",
                        legible(after_commas(line.text).cell, 40),
                        " after an empty cell. Choose the decimal mark: the comma for the first, "
                        "or the point for the second."));
  }
  return true;
}

void drop_empty_cells(Sheet& sheet) {
  const Line first = sheet.lines.front();
  const std::size_t commas = after_commas(first.text).commas;
  for (Line& line : sheet.lines) {
    const Indented indented = after_commas(line.text);
    if (indented.commas != commas) {
      refuse(line, concat(", which is not in the same column as line ", first.number,
                          ". Paste one column, a score on each line."));
    }
    if (!indented.alone || !is_score(indented.cell)) refuse_as_no_number(line);
    line = read_line(line.number, indented.cell);
  }
  for (Text& header : sheet.headers) header = after_commas(header).cell;
}

DecimalMark detect_mark(const std::vector<Line>& lines) {
  for (const Line& line : lines) {
    if (!line.with_comma) return DecimalMark::point;
    if (!line.with_point) return DecimalMark::comma;
  }
  // Programs print 1.250 all the time, and never mean 1250 by it.
  for (const Line& line : lines) {
    if (line.text.find(',') == Text::npos) continue;
    refuse(line, concat(", which could be ", briefly(line.with_comma.value_or(0)), " or ",
                        briefly(line.with_point.value_or(0)), ". Choose the decimal mark."));
  }
  return DecimalMark::point;
}

}  // namespace

Column read_column(Text text, DecimalMark mark) {
  Sheet sheet = read_sheet(text);
  if (commas_part_cells(sheet, mark)) drop_empty_cells(sheet);
  Column column;
  for (const Text header : sheet.headers) {
    column.headers.push_back(legible(header, 80));
    if (column.headers.size() == 1) continue;
    column.guesses.push_back(concat("“", column.headers.back(),
                                    "” was read as part of the header, and is not counted. If it "
                                    "is a sample, put its score there."));
  }
  const std::vector<Line>& lines = sheet.lines;
  if (lines.empty()) refuse("There are no scores yet. Paste a column with a number on each line.");
  // Two columns of whole numbers read as one with decimal commas, and only the header tells.
  const auto has_comma = [](Text each) { return each.find(',') != Text::npos; };
  if (mark == DecimalMark::detect && !column.headers.empty() && has_comma(column.headers.back()) &&
      std::ranges::all_of(lines, has_comma, &Line::text)) {
    refuse(lines.front(),
           ", which under its header looks like several values. Paste one column, or choose the "
           "comma as the decimal mark.");
  }
  const bool comma =
      (mark == DecimalMark::detect ? detect_mark(lines) : mark) == DecimalMark::comma;
  for (const Line& line : lines) {
    const std::optional<double> score = comma ? line.with_comma : line.with_point;
    if (!score) {
      refuse(line, concat(", but the column's decimal mark is a ", comma ? "comma" : "point",
                          ". Write every score with the same mark."));
    }
    if (std::abs(*score) > largest_score)
      refuse(line, ", and the limit is 1e100. Scale the column down.");
    column.scores.push_back(*score);
  }
  const auto example = std::ranges::find_if(lines, has_comma, &Line::text);
  if (mark == DecimalMark::detect && comma && example != lines.end()) {
    column.guesses.push_back(concat(
        "The comma was read as the decimal mark, so “", legible(example->text, 40), "” is ",
        briefly(example->with_comma.value_or(0)), ". If these are two columns, paste only one."));
  }
  return column;
}

}  // namespace lessons
