#include "rankwise/evaluation/progress.hpp"

#include <algorithm>

#include "rankwise/base/snapshot.hpp"
#include "rankwise/evaluation/format1/python_fields.hpp"
#include "rankwise/evaluation/selection.hpp"

namespace rankwise::detail {

bool Progress::has_entries() const { return !fields.empty() && !fields.begin()->second.empty(); }

Schemas Progress::schemas() const {
  Schemas all;
  for (const auto& [field, entries] : fields) all.emplace(field, schema_of(entries));
  return all;
}

void Progress::write_text_ids(Writer& out) const {
  const Texts none;
  write_texts(out, sorted.texts ? *sorted.texts : none);
}

Bytes Progress::to_snapshot() const {
  const bool has_tail =
      (sorted.texts && !sorted.texts->empty()) || !warnings.empty() || !keys.empty();
  // The oldest format that will do, so that as many releases as possible can read it.
  const bool plain = std::ranges::all_of(
      fields, [](const auto& field) { return fits_format_1(field.first, field.second); });
  Writer out = start_snapshot(SnapshotOf::evaluation, plain && !has_tail ? 1 : 2);
  out.text(name);
  out.flag(size.has_value());
  if (size) out.count(*size);
  out.flag(streamed);
  out.count(repeats);
  sorted.rows.write(out);
  metrics.write(out);
  out.varint(fields.size());
  Rope all;
  for (const auto& [field, entries] : fields) {
    all.copied().text(field);
    write_rows(all, entries);
  }
  if (has_tail) {
    write_text_ids(all.copied());
    write_texts(all.copied(), warnings);
    if (!keys.empty()) keys.write(all.copied());
  }
  Bytes snapshot = out.take();
  make_room(snapshot, all.size());
  all.copy_to(snapshot, 0, all.size());
  return finish_snapshot(std::move(snapshot));
}

Progress Progress::of_snapshot(ByteSpan snapshot) {
  Reader in = open_snapshot(snapshot, SnapshotOf::evaluation);
  const ByteSpan body = in.rest();
  const std::string_view its_name = in.text();
  const auto its_size = in.flag() ? std::optional(in.count(limits::elements)) : std::nullopt;
  Progress progress{
      .name = std::string(its_name),
      .size = its_size,
      .streamed = in.flag(),
      .repeats = in.count(limits::elements),
      .sorted = {RowSet::read(in, its_size.value_or(no_size))},
      .metrics = MetricTable::load(in),
  };
  progress.checksum = detail::checksum(body.first(body.size() - in.rest().size()));
  progress.format = format_of(snapshot);
  const std::int64_t row_count = progress.sorted.rows.rows();
  std::string_view field;
  for (std::size_t left = in.list_length(); left > 0; --left) {
    field = in.name_after(field);
    const RowsSummary summary = RowsSummary::read(in);
    const Rows stored = borrow_rows(in, summary);
    const Rows& entries =
        progress.fields.emplace(field, RowSlices(stored).copy(summary.schema)).first->second;
    in.require(entries.size() == (progress.has_entries() && !progress.streamed ? row_count : 0),
               "a field does not fit its rows");
  }
  progress.is_blank = progress.metrics.empty() && progress.fields.empty();
  if (progress.format > 1 && !in.rest().empty()) {
    progress.checksum ^= detail::checksum(in.rest());
    Texts texts = read_ids_of(in, progress.sorted.rows);
    if (!texts.empty()) progress.sorted.texts = std::make_shared<const Texts>(std::move(texts));
    progress.warnings = read_texts(in);
    if (!in.rest().empty()) progress.keys = TaskKeys::read(in);
  }
  in.require_end();
  return progress;
}

}  // namespace rankwise::detail
