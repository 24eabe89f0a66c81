#include "rankwise/evaluation/text_ids.hpp"

#include <algorithm>

#include "rankwise/base/text.hpp"

namespace rankwise::detail {

std::optional<std::int64_t> TextNumbers::find(std::string_view text) const {
  const auto found = numbers_.find(text);
  return found != numbers_.end() ? std::optional(found->second) : std::nullopt;
}

std::int64_t TextNumbers::add(std::string_view text) {
  const auto [entry, is_new] = numbers_.emplace(text, size());
  if (is_new) texts_.emplace_back(text);
  return entry->second;
}

std::string IdNames::spell(std::int64_t id) const {
  return are_text() ? quote(text(id)) : concat(id);
}

SortedRows SortedRows::of(RowSet rows, const IdNames& names) {
  if (!names.are_text()) return {std::move(rows)};
  struct Sample {
    std::string_view text;
    std::int64_t first_row;
    std::span<const std::int64_t> parts;
  };
  std::vector<Sample> samples;
  std::int64_t row = 0;
  rows.for_each_run([&](std::int64_t first, std::int64_t end, std::span<const std::int64_t> parts) {
    for (std::int64_t id = first; id < end; ++id, row += std::ssize(parts))
      samples.push_back({names.text(id), row, parts});
  });
  std::ranges::sort(samples, {}, &Sample::text);

  SortedRows sorted;
  Texts texts;
  for (const Sample& sample : samples) {
    sorted.rows.add(std::ssize(texts), std::ssize(texts) + 1, sample.parts);
    texts.emplace_back(sample.text);
    for (std::int64_t part = 0; part < std::ssize(sample.parts); ++part)
      sorted.origins.push_back(sample.first_row + part);
  }
  sorted.texts = std::make_shared<const Texts>(std::move(texts));
  return sorted;
}

Indices SortedRows::named(Indices numbers) const {
  numbers.texts_ = texts;
  return numbers;
}

void write_texts(Writer& out, const Texts& texts) {
  out.varint(texts.size());
  for (const std::string& text : texts) out.text(text);
}

Texts read_texts(Reader& in) {
  Texts texts;
  for (std::size_t left = in.list_length(); left > 0; --left)
    texts.emplace_back(text_of(in.blob()));
  return texts;
}

Texts read_ids_of(Reader& in, const RowSet& rows) {
  Texts texts = read_texts(in);
  const Indices samples = rows.present();
  in.require(
      texts.empty() || (samples.size() == std::ssize(texts) &&
                        samples[samples.size() - 1] == samples.size() - 1 &&
                        std::ranges::adjacent_find(texts, std::greater_equal()) == texts.end()),
      "its text ids are out of order, or do not fit its rows");
  return texts;
}

}  // namespace rankwise::detail
