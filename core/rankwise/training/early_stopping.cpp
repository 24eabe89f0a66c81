#include "rankwise/training/early_stopping.hpp"

#include "rankwise/base/error.hpp"
#include "rankwise/base/snapshot.hpp"
#include "rankwise/base/text.hpp"
#include "rankwise/numeric/exact_sum.hpp"
#include "rankwise/numeric/optional_number.hpp"

namespace rankwise {
namespace {

using detail::Term;

Term term_of(const Number& number) {
  return number.is_integer() ? detail::term_of_integer(number.integer())
                             : detail::term_of_double(number);
}

std::string describe_aim(std::string_view metric, Goal goal) {
  return (goal == Goal::minimize ? "minimizes " : "maximizes ") + detail::quote(metric);
}

}  // namespace

EarlyStopping::EarlyStopping(std::string metric, const EarlyStoppingOptions& options)
    : metric_(std::move(metric)), options_(options) {
  detail::check_name(metric_, "metric");
  const Term change = detail::term_of_double(options.min_change);
  if (!change.is_finite() || (change.negative && !change.is_zero())) {
    throw InputError(ErrorCode::invalid_argument,
                     detail::concat("min_change is ", options.min_change,
                                    ". Give a finite number from 0; the goal sets the direction."));
  }
  if (options.patience && *options.patience < 1) {
    throw InputError(ErrorCode::invalid_argument,
                     detail::concat("patience is ", *options.patience,
                                    ". Give 1 or more, or leave it out never to stop."));
  }
}

bool EarlyStopping::beats_best(const Number& value) const {
  if (!best_) return !term_of(value).is_nan();
  const bool minimize = options_.goal == Goal::minimize;
  detail::ExactSum margin;
  margin.add(term_of(minimize ? *best_ : value));
  margin.add(-term_of(minimize ? value : *best_));
  margin.add(-detail::term_of_double(options_.min_change));
  const Term total = margin.value();
  return !total.is_nan() && !total.is_zero() && !total.negative;
}

bool EarlyStopping::update(const Report& report) {
  if (options_.allow_absent && !report.contains(metric_)) return false;
  return follow(report[metric_]);
}

bool EarlyStopping::pass_over() const {
  if (options_.allow_absent) return false;
  throw InputError(ErrorCode::unknown_name,
                   detail::concat("The values have no ", detail::quote(metric_),
                                  ". Give it under that name, or set allow_absent."));
}

bool EarlyStopping::follow(const Number& value) {
  if (beats_best(value)) {
    best_ = value;
    reports_since_best_ = 0;
    return true;
  }
  ++reports_since_best_;
  if (options_.patience && reports_since_best_ >= *options_.patience) should_stop_ = true;
  if (options_.stop_on_nan && term_of(value).is_nan()) should_stop_ = true;
  return false;
}

detail::Bytes EarlyStopping::snapshot() const {
  detail::Writer out = detail::start_snapshot(detail::SnapshotOf::early_stopping);
  out.text(metric_);
  out.flag(options_.goal == Goal::maximize);
  detail::write_optional_number(out, best_);
  out.count(reports_since_best_);
  out.flag(should_stop_);
  return detail::finish_snapshot(out.take());
}

void EarlyStopping::load(detail::ByteSpan snapshot) {
  detail::Reader in = detail::open_snapshot(snapshot, detail::SnapshotOf::early_stopping);
  const std::string_view metric = in.text();
  const Goal goal = in.flag() ? Goal::maximize : Goal::minimize;
  const std::optional<Number> best = detail::read_optional_number(in);
  in.require(!best || !term_of(*best).is_nan(), "its best value is NaN");
  // The bound leaves room to go on counting.
  const std::int64_t reports_since_best = in.count(std::int64_t{1} << 62);
  const bool should_stop = in.flag();
  in.require_end();
  if (metric != metric_ || goal != options_.goal) {
    throw InputError(
        ErrorCode::invalid_argument,
        detail::concat("The snapshot ", describe_aim(metric, goal), ", and this EarlyStopping ",
                       describe_aim(metric_, options_.goal),
                       ". Give it the same metric and goal, or start without the snapshot."));
  }
  best_ = best;
  reports_since_best_ = reports_since_best;
  should_stop_ = should_stop;
}

}  // namespace rankwise
