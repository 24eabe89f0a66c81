#include "rankwise/evaluation/copy_check.hpp"

#include <algorithm>

#include "rankwise/base/text.hpp"
#include "rankwise/data/elements.hpp"
#include "rankwise/numeric/exact_sum.hpp"

namespace rankwise::detail {
namespace {

using Suspect = Selection::Suspect;

Term magnitude_of(Term term) {
  term.negative = false;
  return term;
}

// Small, so that it does not drown the numbers that it is added to.
Term term_of_bytes(ByteSpan bytes) { return term_of_integer(checksum(bytes) >> 44); }

struct MagnitudeSum {
  ExactSum& sum;

  void operator()(Object::None /*none*/) {}
  void operator()(std::integral auto value) { sum.add(magnitude_of(term_of_integer(value))); }
  void operator()(double value) { sum.add(magnitude_of(term_of_double(value))); }
  void operator()(const Object::BigInteger& value) { (*this)(value.digits); }
  void operator()(const std::string& text) { sum.add(term_of_bytes(bytes_of(text))); }
  void operator()(const Object::Bytes& bytes) { sum.add(term_of_bytes(bytes)); }
  void operator()(const Object::Array& array) {
    constexpr std::int64_t most_elements = 4096;
    TermReader terms(array.values());
    for (std::int64_t left = std::min(array.values().size(), most_elements); left > 0; --left)
      sum.add(magnitude_of(terms.next()));
  }
  void operator()(const Object::List& items) {
    for (const Object& item : items) std::visit(*this, item.value);
  }
  void operator()(const auto& container)
    requires requires { container.items; }
  {
    (*this)(container.items);
  }
};

// A row may have fewer than k parts. With k = 1 it still has a value, which can be nearly equal.
Verb verb_of_digest(Verb verb) {
  if (verb.kind == Kind::best_of_k) verb.parameters[0] = 1;
  return verb;
}

// Each source's rows among the suspects, ascending.
std::vector<std::vector<std::size_t>> rows_by_source(std::span<const Suspect> suspects,
                                                     std::size_t sources) {
  std::vector<std::vector<std::size_t>> rows(sources);
  for (const Suspect& suspect : suspects) {
    for (const Suspect::Place& place : {suspect.kept, suspect.dropped}) {
      if (place.source < sources) rows[place.source].push_back(place.row);
    }
  }
  for (std::vector<std::size_t>& list : rows) {
    std::ranges::sort(list);
    list.erase(std::ranges::unique(list).begin(), list.end());
  }
  return rows;
}

std::size_t place_of_row(const std::vector<std::size_t>& rows, std::size_t row) {
  return static_cast<std::size_t>(std::ranges::lower_bound(rows, row) - rows.begin());
}

// A model's output for one sample varies in its last digits with the batch around it.
bool are_alike(const Term& left, const Term& right) {
  if (std::is_eq(sort_order(left, right))) return true;
  if (!left.is_finite() || !right.is_finite() || (whole_magnitude(left) && whole_magnitude(right)))
    return false;
  constexpr std::int64_t one_part_in = 10'000;
  FixedPoint gap(left);
  gap.add(-right);
  if (!gap.is_positive()) gap.negate();
  FixedPoint slack(magnitude_of(left));
  slack.add_product(gap, FixedPoint(term_of_integer(-one_part_in)));
  return slack.is_positive();
}

constexpr std::string_view fix_for_other_samples =
    "If each rank numbers a part of the dataset by itself, give ids of the whole dataset. ";

void warn_once(std::set<std::string>& warnings, std::string_view finding,
               bool may_be_other_samples) {
  constexpr std::string_view opening = "Ranks that use the same ids count once, but ";
  if (std::ranges::any_of(warnings,
                          [&](const std::string& text) { return text.starts_with(opening); }))
    return;
  warnings.insert(concat(opening, finding, ". ", may_be_other_samples ? fix_for_other_samples : "",
                         "If ranks hold different pieces of one sample, as pipeline stages do, "
                         "give each piece its own part=."));
}

}  // namespace

std::vector<RowDigest> digest_suspects(const PassState& pass, std::span<const Suspect> suspects,
                                       std::size_t source) {
  const std::vector<std::size_t> rows = rows_by_source(suspects, source + 1).back();
  if (rows.empty()) return {};
  std::vector<bool> wanted(rows.back() + 1);
  for (const std::size_t row : rows) wanted[row] = true;
  std::vector<std::map<std::string, ExactSum>> sums(rows.size());

  pass.metrics.for_each_row([&](const Heading& heading, std::size_t row, const Reader& state) {
    if (row >= wanted.size() || !wanted[row]) return;
    Metric metric(verb_of_digest(heading.verb));
    metric.merge(state);
    metric.for_each_state(heading.name, [&](const std::string& result, const MetricState& one) {
      // One row has no variance, say, but it has a state.
      std::optional<Term> digest = one.value();
      if (!digest) digest = one.digest();
      sums[place_of_row(rows, row)][result].add(digest ? *digest : term_of_bytes(state.rest()));
    });
  });
  const FieldRows fields = pass.fields.select(wanted);
  for (const auto& [name, summary] : fields.summaries) {
    if (std::cmp_not_equal(summary.size, rows.size())) continue;
    const Rows entries = fields.rows.at(name).copy(summary.schema);
    for (std::size_t place = 0; place < rows.size(); ++place)
      std::visit(MagnitudeSum{sums[place][name]},
                 entries.object(static_cast<std::int64_t>(place)).value);
  }

  std::vector<RowDigest> digests(rows.size());
  for (std::size_t place = 0; place < rows.size(); ++place) {
    for (const auto& [name, sum] : sums[place]) {
      const Term value = rounded(sum.value());
      digests[place].emplace(name, value.is_zero() ? Term{} : value);
    }
  }
  return digests;
}

void compare_fingerprints(std::span<const IdsMessage> messages, Selection& selection,
                          std::set<std::string>& warnings) {
  std::map<std::int64_t, std::size_t> lowest_by_key;
  for (std::size_t rank = 0; rank < messages.size(); ++rank) {
    for (const auto& [key, digest] : messages[rank].fingerprints) {
      const std::size_t lowest = lowest_by_key.try_emplace(key, rank).first->second;
      if (messages[lowest].fingerprints.at(key) == digest) continue;
      warn_once(warnings, concat("rank ", rank, " has other inputs for them than rank ", lowest),
                /*may_be_other_samples=*/true);
    }
  }
  for (Suspect& suspect : selection.suspects) {
    const auto& kept = messages[suspect.kept.source].fingerprints;
    suspect.has_same_inputs =
        !kept.empty() && kept == messages[suspect.dropped.source].fingerprints;
  }
}

void compare_counts(std::span<const IdsMessage> messages, const Selection& selection,
                    std::set<std::string>& warnings) {
  for (std::size_t rank = 0; rank < messages.size(); ++rank) {
    const std::optional<std::size_t> chosen = selection.replica_of[rank];
    if (!chosen) continue;
    const auto& kept = messages[*chosen].counts;
    for (const auto& [result, count] : messages[rank].counts) {
      const std::int64_t kept_count = kept.contains(result) ? kept.at(result) : 0;
      if (count == kept_count) continue;
      warn_once(warnings,
                concat(quote(result), " has ", counted(count, "element"), " on rank ", rank,
                       " and ", kept_count, " on rank ", *chosen, ", whose rows alone were kept"),
                /*may_be_other_samples=*/false);
      return;
    }
  }
}

void compare_digests(std::span<const Suspect> suspects,
                     std::span<const std::vector<RowDigest>> digests, const Inbox& inbox,
                     const IdNames& names, std::set<std::string>& warnings) {
  const std::vector<std::vector<std::size_t>> rows = rows_by_source(suspects, inbox.size());
  for (std::size_t source = 0; source < inbox.size(); ++source)
    inbox[source].require(digests[source].size() == rows[source].size(),
                          "it has the digests of other rows");
  const auto digest_at = [&](const Suspect::Place& place) -> const RowDigest& {
    return digests[place.source][place_of_row(rows[place.source], place.row)];
  };
  std::set<std::string_view> on_a_kept_row;
  for (const Suspect& suspect : suspects) {
    for (const auto& [result, value] : digest_at(suspect.kept)) on_a_kept_row.insert(result);
  }
  for (const Suspect& suspect : suspects) {
    const RowDigest& kept = digest_at(suspect.kept);
    for (const auto& [result, value] : digest_at(suspect.dropped)) {
      const auto found = kept.find(result);
      const bool is_lost = found == kept.end();
      // A random model may put the same inputs under another key, too.
      const bool may_be_copy = suspect.has_same_inputs
                                   ? on_a_kept_row.contains(result)
                                   : !is_lost && are_alike(found->second, value);
      if (may_be_copy) continue;
      warn_once(
          warnings,
          concat("id ", names.spell(suspect.id), " has ", is_lost ? quote(result) : "other values",
                 " on rank ", suspect.dropped.source, is_lost ? " and not" : " than", " on rank ",
                 suspect.kept.source, ", whose row alone was kept"),
          !suspect.has_same_inputs);
      return;
    }
  }
}

}  // namespace rankwise::detail
