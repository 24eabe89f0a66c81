#include "rankwise/statistics/histogram.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <map>

#include "rankwise/base/error.hpp"
#include "rankwise/base/limits.hpp"
#include "rankwise/base/text.hpp"
#include "rankwise/data/array_of_terms.hpp"
#include "rankwise/numeric/fixed_point.hpp"
#include "rankwise/statistics/statistic.hpp"

namespace rankwise::detail {
namespace {

class Histogram final : public Statistic {
 public:
  explicit Histogram(std::span<const double> edges) : edges_(edges) {}

  /// Numbers the float64s in order, with both zeros as 0. Those of NaN lie beyond the infinities.
  static std::int64_t ordinal(double value) {
    const auto bits = std::bit_cast<std::uint64_t>(value);
    const auto magnitude = static_cast<std::int64_t>(bits << 1 >> 1);
    return bits >> 63 != 0 ? -magnitude : magnitude;
  }
  static bool is_nan(std::int64_t number) {
    constexpr std::int64_t infinity = 0x7FF0000000000000;
    return number > infinity || number < -infinity;
  }

  void add(const Elements& elements) override {
    number_edges();
    for (std::size_t i = 0; i < elements.values.size(); ++i)
      cells_[cell_of(elements.values[i])].add(elements.weight(i));
    weighted_ = weighted_ || !elements.weights.empty();
  }
  // Counts in a dense array, and adds each cell once.
  std::int64_t add_whole(const Blocks& blocks) override {
    // With far more cells than elements, few would share one.
    if (only_sums_are_fast || blocks.weighted() || edges_.size() > 4 * blocks.values.size)
      return declined;
    number_edges();
    std::array<double, largest_block> values;
    widen_to_doubles(blocks.values, values.data());
    std::vector<std::uint16_t> counts(above() + 1);
    for (std::size_t i = 0; i < blocks.values.size; ++i) {
      if (!blocks.values.keeps(i)) continue;
      const std::int64_t number = ordinal(values[i]);
      if (is_nan(number)) return declined;
      ++counts[cell_of(number)];
    }
    for (std::size_t cell = 0; cell < counts.size(); ++cell) {
      if (counts[cell] > 0) cells_[cell].add(term_of_integer(counts[cell]));
    }
    return count_kept(blocks.values);
  }
  void clear() override {
    cells_.clear();
    weighted_ = false;
  }
  void write(Writer& out) const override {
    out.flag(weighted_);
    out.varint(cells_.size());
    for (const auto& [cell, weight] : cells_) {
      out.varint(cell);
      weight.write(out);
    }
  }
  void merge(const Statistic& other) override {
    const Histogram& histogram = same_kind(this, other);
    weighted_ = weighted_ || histogram.weighted_;
    for (const auto& [cell, weight] : histogram.cells_) cells_[cell].add(weight);
  }
  void merge(Reader& in, std::int64_t count) override {
    weighted_ = in.flag() || weighted_;
    std::size_t left = in.list_length();
    in.require((left > 0) == (count > 0), "a histogram does not fit its count");
    for (; left > 0; --left) {
      const auto cell = static_cast<std::size_t>(in.count(static_cast<std::int64_t>(nans())));
      in.require(std::is_gt(cells_[cell].merge(in)), "a cell's weight is not above zero");
    }
  }

  std::optional<Term> value(std::int64_t /*count*/) const override { return std::nullopt; }
  Details details() const override {
    std::vector<Term> weights(nans() + 1);
    for (const auto& [cell, weight] : cells_) weights[cell] = weight.value();
    const std::span bins = std::span(weights).subspan(1, edges_.size() - 1);
    Details details{.named = {{"below", to_double(weights.front())},
                              {"above", to_double(weights[above()])},
                              {"nan", to_double(weights[nans()])}},
                    .named_are_counts = !weighted_};
    details.arrays.emplace_back("", array_of_terms(bins, !weighted_, {std::ssize(bins)}));
    return details;
  }
  std::optional<Term> digest() const override {
    FixedPoint sum;
    for (const auto& [cell, weight] : cells_)
      sum.add_product(FixedPoint(term_of_integer(cell + 1)), weight);
    return sum.value();
  }

 private:
  // Cell 0 has what lies below the first edge. The bins follow, and then these two.
  std::size_t above() const { return edges_.size(); }
  std::size_t nans() const { return above() + 1; }

  // Only for recording, so that a state that is merged or loaded takes no memory for its edges.
  void number_edges() {
    if (!ordinals_.empty()) return;
    ordinals_.resize(edges_.size());
    std::ranges::transform(edges_, ordinals_.begin(), ordinal);
  }
  // A search without branches, since they could not be predicted.
  std::size_t edges_up_to(std::int64_t number) const {
    std::size_t first = 0;
    for (std::size_t left = edges_.size(); left > 1; left -= left / 2)
      first += static_cast<std::size_t>(ordinals_[first + (left / 2) - 1] <= number) * (left / 2);
    return first + static_cast<std::size_t>(ordinals_[first] <= number);
  }
  std::size_t cell_of(std::int64_t number) const {
    return number == ordinals_.back() ? above() - 1 : edges_up_to(number);
  }
  std::size_t cell_of(const Term& value) const {
    if (value.is_nan()) return nans();
    const double nearest = to_double(value);
    const std::strong_ordering order = compare(value, term_of_double(nearest));
    if (std::is_eq(order)) return cell_of(ordinal(nearest));
    // A large integer that lies between two float64s, and so on no edge.
    return edges_up_to(ordinal(nearest) - (std::is_lt(order) ? 1 : 0));
  }

  std::span<const double> edges_;
  std::vector<std::int64_t> ordinals_;
  // Sparse, since an evaluation has a state for each row.
  std::map<std::size_t, FixedPoint> cells_;
  bool weighted_ = false;
};

constexpr std::array<std::string_view, 3> histogram_suffixes{"below", "above", "nan"};

std::size_t most_histograms(std::span<const double> edges) {
  return limits::keyed_entries / (edges.size() - 1);
}

}  // namespace

constexpr KindFacts histogram_facts{.name = "a histogram",
                                    .result_type = ResultType::float64,
                                    .make = make_statistic<Histogram>,
                                    .suffixes = histogram_suffixes,
                                    .most_keys = most_histograms};

bool are_histogram_edges(std::span<const double> edges) {
  return edges.size() >= 2 && std::cmp_less_equal(edges.size() - 1, limits::entries) &&
         std::ranges::none_of(edges, Histogram::is_nan, Histogram::ordinal) &&
         std::ranges::is_sorted(edges, {}, Histogram::ordinal);
}

std::vector<double> checked_histogram_edges(const View& edges, std::string_view name) {
  const auto refuse = [name](ErrorCode code, const std::string& rest) {
    throw InputError(code, concat("The edges of ", quote(name), rest));
  };
  if (edges.shape().size() != 1 || edges.size() < 2) {
    refuse(ErrorCode::invalid_shape,
           concat(" have shape ", to_string(edges.shape()),
                  ". Give a list of two or more, the same on every rank. A number of bins will not "
                  "do, since no rank knows the range of all values."));
  }
  if (edges.size() - 1 > limits::entries) {
    refuse(ErrorCode::limit_exceeded, concat(" make ", edges.size() - 1, " bins, and the limit is ",
                                             limits::entries, ". Give wider bins."));
  }
  std::vector<double> numbers(static_cast<std::size_t>(edges.size()));
  TermReader reader(edges);
  for (double& number : numbers) {
    const Term edge = reader.next();
    if (std::is_neq(sort_order(edge, rounded(edge)))) {
      refuse(ErrorCode::invalid_argument,
             concat(" have ", to_string(edge), ", which float64 cannot hold. Round it."));
    }
    number = to_double(edge.is_zero() ? Term{} : edge);
  }
  if (!are_histogram_edges(numbers))
    refuse(ErrorCode::invalid_argument, " descend or have NaN. Give them in ascending order.");
  return numbers;
}

std::string describe_histogram_edges(std::span<const double> edges) {
  if (edges.size() > most_listed) {
    return concat(edges.size(), " edges from ", edges.front(), " to ", edges.back(),
                  " with the checksum ", checksum(std::as_bytes(edges)));
  }
  std::string text = "edges ";
  for (std::size_t i = 0; i < edges.size(); ++i)
    text += concat(i == 0 ? "" : ", ", to_string(term_of_double(edges[i])));
  return text;
}

}  // namespace rankwise::detail
