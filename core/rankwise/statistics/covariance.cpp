#include <functional>
#include <set>

#include "rankwise/base/limits.hpp"
#include "rankwise/numeric/cross_products.hpp"
#include "rankwise/numeric/exact_sum.hpp"
#include "rankwise/statistics/row_statistic.hpp"

namespace rankwise::detail {
namespace {

// Σx for each column, and Σxy for each pair in the upper triangle, over the finite elements. Those
// are millions, so they are held as they are sent: in about 15 bytes each, and not in 100.
class ColumnSums {
 public:
  explicit ColumnSums(std::size_t width) : width_(width) {}

  /// Each row is its terms, as they are sent.
  void add(std::span<const std::string> rows) {
    columns_.resize(width_);
    std::vector<Term> terms(rows.size() * width_);
    auto term = terms.begin();
    for (const std::string& row : rows) {
      Reader in(bytes_of(row), 0);
      for (ExactSum& column : columns_) {
        const Term element = read_term(in);
        column.add(element);
        *term++ = element;  // One that is not finite has a significand of zero.
      }
    }
    CrossProducts products(terms, width_);
    update([&](FixedPoint& sum, std::size_t i, std::size_t j) { products.add_to(sum, i, j); });
  }
  void write(Writer& out) const {
    for (const ExactSum& column : columns_) column.write(out);
    out.raw(products_);
  }
  void merge(const ColumnSums& other) {
    if (other.columns_.empty()) return;
    columns_.resize(width_);
    for (std::size_t i = 0; i < width_; ++i) columns_[i].merge(other.columns_[i]);
    if (products_.empty()) {
      extend(products_, other.products_);
      return;
    }
    Reader in(other.products_, 0);
    update([&in](FixedPoint& sum, std::size_t /*i*/, std::size_t /*j*/) { sum.merge_own(in); });
  }
  void merge(Reader& in) {
    columns_.resize(width_);
    for (ExactSum& column : columns_) column.merge(in);
    update([&in](FixedPoint& sum, std::size_t /*i*/, std::size_t /*j*/) { sum.merge(in); });
  }

  std::span<const ExactSum> columns() const { return columns_; }
  View means(std::int64_t count) const {
    std::vector<double> means(width_);
    for (std::size_t i = 0; i < width_; ++i) means[i] = to_double(columns_[i].divided_by(count));
    return {std::move(means)};
  }
  // (n Σxy - Σx Σy) / (n (n - correction)).
  View covariances(std::int64_t count, std::int64_t correction) const {
    const FixedPoint rows(term_of_integer(count));
    FixedPoint below;
    below.add_product(term_of_integer(count), term_of_integer(count - correction));
    const auto matrix = std::make_shared<std::vector<double>>(width_ * width_);
    for_each_pair([&](FixedPoint& products, std::size_t i, std::size_t j) {
      FixedPoint above;
      above.add_product(columns_[i].finite_part(), columns_[j].finite_part());
      above.negate();
      above.add_product(rows, products);
      const bool finite = columns_[i].is_finite() && columns_[j].is_finite();
      (*matrix)[(i * width_) + j] = (*matrix)[(j * width_) + i] =
          to_double(finite ? above.divided_by(below) : term_nan);
    });
    const auto side = static_cast<std::int64_t>(width_);
    return {matrix->data(), DType::float64, {side, side}, {side, 1}, matrix};
  }

 private:
  using PairVisitor = std::function<void(FixedPoint& sum, std::size_t i, std::size_t j)>;

  void for_each_pair(const PairVisitor& visit) const {
    Reader in(products_, 0);
    FixedPoint sum;
    for (std::size_t i = 0; i < width_; ++i) {
      for (std::size_t j = i; j < width_; ++j) {
        sum.clear();
        if (!products_.empty()) sum.merge_own(in);
        visit(sum, i, j);
      }
    }
  }
  void update(const PairVisitor& add_to) {
    Writer out;
    out.expect(products_.size() + (products_.size() / 8));
    for_each_pair([&](FixedPoint& sum, std::size_t i, std::size_t j) {
      add_to(sum, i, j);
      sum.write(out);
    });
    products_ = out.take();
  }

  std::size_t width_;
  // Both are empty until there is a row.
  std::vector<ExactSum> columns_;
  Bytes products_;
};

// Rows wait until there are enough for a matrix product. With no more rows than columns they are
// smaller than their sums too, and then they are the state: an evaluation has one for each sample.
class Covariance final : public RowStatistic {
 public:
  explicit Covariance(std::span<const double> parameters)
      : width_(static_cast<std::size_t>(parameters[0])),
        correction_(static_cast<std::int64_t>(parameters[1])),
        sums_(width_) {}

  void add_row(const SampleRow& row) override {
    Writer out;
    out.expect(8 * width_);
    TermReader terms(row.values);
    for (std::size_t i = 0; i < width_; ++i) write_term(out, terms.next());
    hold(text_of(out.bytes()));
  }
  void clear() override {
    count_ = 0;
    waiting_.clear();
    sums_ = ColumnSums(width_);
  }
  void write(Writer& out) const override {
    if (has_few(count_)) {
      for (const std::string_view row :
           std::multiset<std::string_view>(waiting_.begin(), waiting_.end()))
        out.raw(bytes_of(row));
      return;
    }
    sum_waiting_rows();
    sums_.write(out);
  }
  void merge(const Statistic& other) override {
    const Covariance& theirs = same_kind(this, other);
    sums_.merge(theirs.sums_);
    count_ += theirs.count_ - std::ssize(theirs.waiting_);
    for (const std::string& row : theirs.waiting_) hold(row);
  }
  void merge(Reader& in, std::int64_t count) override {
    if (!has_few(count)) {
      in.require(count <= limits::elements, "a number is out of range");
      sums_.merge(in);
      count_ += count;
      return;
    }
    for (; count > 0; --count) {
      const std::string_view start = text_of(in.rest());
      for (std::size_t i = 0; i < width_; ++i) read_term(in);
      hold(start.substr(0, start.size() - in.rest().size()));
    }
  }

  std::optional<Term> value(std::int64_t /*count*/) const override { return std::nullopt; }
  Details details() const override {
    if (count_ == 0) return {};
    // Few rows must stay rows, since write() sends them so.
    ColumnSums of_few(width_);
    if (has_few(count_)) {
      add_waiting_rows(of_few);
    } else {
      sum_waiting_rows();
    }
    const ColumnSums& sums = has_few(count_) ? of_few : sums_;
    Details details;
    details.arrays.emplace_back("mean", sums.means(count_));
    if (count_ > correction_)
      details.arrays.emplace_back("", sums.covariances(count_, correction_));
    return details;
  }
  std::optional<Term> digest() const override {
    FixedPoint magnitudes;
    const auto add = [&magnitudes](const Term& term) {
      if (term.is_finite()) magnitudes.add(term.negative ? -term : term);
    };
    for (const ExactSum& column : sums_.columns()) add(rounded(column.value()));
    for (const std::string& row : waiting_) {
      for (Reader in(bytes_of(row), 0); !in.rest().empty();) add(read_term(in));
    }
    return magnitudes.value();
  }

 private:
  bool has_few(std::int64_t rows) const { return std::cmp_less_equal(rows, width_); }

  void hold(std::string_view row) {
    waiting_.emplace_back(row);
    if (!has_few(++count_) && waiting_.size() >= CrossProducts::most_rows) sum_waiting_rows();
  }
  void add_waiting_rows(ColumnSums& sums) const {
    for (std::span<const std::string> left(waiting_); !left.empty();) {
      const std::size_t rows = std::min(left.size(), CrossProducts::most_rows);
      sums.add(left.first(rows));
      left = left.subspan(rows);
    }
  }
  void sum_waiting_rows() const {
    add_waiting_rows(sums_);
    waiting_.clear();
  }

  std::size_t width_;
  std::int64_t correction_;
  std::int64_t count_ = 0;
  // Moving rows from one to the other changes no result.
  mutable std::vector<std::string> waiting_;
  mutable ColumnSums sums_;
};

constexpr std::array covariance_parameters{
    Parameter{"features", 1, limits::features, /*whole=*/true},
    Parameter{"correction", 0, limits::elements, /*whole=*/true}};
constexpr std::array<std::string_view, 1> covariance_suffixes{"mean"};

std::size_t most_covariances(std::span<const double> parameters) {
  const auto features = static_cast<std::size_t>(parameters.front());
  return limits::keyed_covariances / (features * features);
}

}  // namespace

constexpr KindFacts covariance_facts{.name = "a covariance",
                                     .result_type = ResultType::float64,
                                     .make = make_statistic<Covariance>,
                                     .parameters = covariance_parameters,
                                     .needs = Needs::whole_rows,
                                     .suffixes = covariance_suffixes,
                                     .depends_on_row_length = true,
                                     .most_keys = most_covariances};

}  // namespace rankwise::detail
