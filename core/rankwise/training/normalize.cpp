#include "rankwise/training/normalize.hpp"

#include <functional>
#include <memory>
#include <unordered_map>

#include "rankwise/base/error.hpp"
#include "rankwise/base/text.hpp"
#include "rankwise/metrics/merge.hpp"
#include "rankwise/metrics/window.hpp"
#include "rankwise/protocol/channel.hpp"
#include "rankwise/protocol/device_wait.hpp"
#include "rankwise/training/whitening.hpp"

namespace rankwise {
namespace {

using detail::concat;
using detail::MergedMetrics;
using detail::Term;
using detail::term_of_double;
using detail::VerbCall;
using detail::Window;

detail::Request request_for(std::string_view settings, const auto& options) {
  return detail::Request({detail::Operation::reduce, options.label, options.step}, settings);
}

// Shares what the window holds, and returns conclude(report, merged).
template <class Result, class Conclude>
Task<Result> reduce(Group group, std::unique_ptr<Window> window, detail::Request request,
                    Conclude conclude) {
  Task<> waiting = detail::await_device(group, window->backlog);
  co_await waiting;
  window->table.write(request.payload());
  // These calls recur on every step, though with other keys, and with sums of other lengths.
  request.ask_for_room(request.size() / 2);
  Task<Result> sharing = detail::Channel::run(
      detail::channel_of(group), std::move(request), [&conclude](detail::Inbox& inbox) {
        MergedMetrics merged(std::move(inbox));
        return conclude(merged.report(detail::Faults::raise), merged);
      });
  co_return co_await sharing;
}

Term term_at(const Report& report, const std::string& name, const Term& otherwise) {
  return report.contains(name) ? term_of_double(report[name]) : otherwise;
}

// Calls use() with what it is given to record, once a device has delivered that.
class OnArrival final : public Recorder {
 public:
  OnArrival(detail::Backlog& backlog, std::function<void(const VerbCall&)> use)
      : backlog_(backlog), use_(std::move(use)) {}

 private:
  void record(const VerbCall& call) override {
    backlog_.add(call.name, call.inputs,
                 [call, use = use_](std::string_view name, detail::Backlog::Inputs arrived) {
                   use(call.with(name, arrived));
                 });
  }

  detail::Backlog& backlog_;
  std::function<void(const VerbCall&)> use_;
};

// Each key is spelled and looked up once, however many rows it has.
struct RowKeys {
  std::vector<std::string> keys;
  std::vector<std::size_t> places;  // Of each row's key, among those.
};

RowKeys keys_by_row(const VerbCall& call) {
  RowKeys found;
  std::unordered_map<std::uint64_t, std::size_t> places;
  detail::TermReader numbers(*call.keys(), call.values().shape());
  for (std::int64_t row = 0; row < call.values().size(); ++row) {
    const Term number = numbers.next();
    const auto [entry, is_new] = places.try_emplace(
        number.negative ? 0 - number.significand : number.significand, found.keys.size());
    if (is_new)
      call.use_row(row, [&found](const VerbCall& one) { found.keys.push_back(one.key()); });
    found.places.push_back(entry->second);
  }
  return found;
}

Moments moments_by_row(const Report& report, const RowKeys& rows) {
  Moments of_keys;
  for (const std::string& key : rows.keys) {
    of_keys.mean.push_back(to_double(term_at(report, "mean/" + key, detail::term_nan)));
    of_keys.std.push_back(to_double(term_at(report, "std/" + key, detail::term_nan)));
    of_keys.count.push_back(report.count("mean/" + key));
  }
  Moments moments;
  for (const std::size_t place : rows.places) {
    moments.mean.push_back(of_keys.mean[place]);
    moments.std.push_back(of_keys.std[place]);
    moments.count.push_back(of_keys.count[place]);
  }
  return moments;
}

void require_rows_per_key(const Report& report, const MergedMetrics& merged,
                          std::int64_t expected) {
  for (const std::string& key : report.keys("rows")) {
    const std::int64_t rows = report.count("rows/" + key);
    if (rows == expected) continue;
    const detail::RankAnswers shares =
        merged.ask_ranks("rows", [&key](const detail::Metric& metric) {
          const auto found = metric.by_key().find(key);
          return found == metric.by_key().end() ? "" : concat(found->second.count());
        });
    throw AgreedError(
        ErrorCode::incomplete_key,
        concat("The key ", detail::quote(key), " has ", detail::counted(rows, "row"), ", not ",
               expected, ": ", shares.summary(),
               ". Pass all rows of a key in one call, and give each group a key of its own."),
        shares.ranks());
  }
}

}  // namespace

Task<Moments> async_moments_by_key(const Group& group, const View& values, const Keys& keys,
                                   const MomentsOptions& options) {
  if (values.shape().size() != 1) {
    throw InputError(ErrorCode::invalid_shape,
                     concat("moments_by_key was given values of shape ", to_string(values.shape()),
                            ". Give one number for each row, in one dimension."));
  }
  if (options.rows_per_key && *options.rows_per_key < 1) {
    throw InputError(ErrorCode::invalid_argument, concat("rows_per_key is ", *options.rows_per_key,
                                                         ". Give 1 or more, or leave it out."));
  }
  auto window = std::make_unique<Window>(group, options.shard);
  window->mean("mean", values, {.mask = options.mask, .nan = options.nan, .by = keys});
  window->std(
      "std", values,
      {.mask = options.mask, .nan = options.nan, .by = keys, .correction = options.correction});
  if (options.rows_per_key) window->count("rows", values, {.by = keys});
  const auto by_row = std::make_shared<RowKeys>();
  OnArrival rows(window->backlog, [by_row](const VerbCall& call) { *by_row = keys_by_row(call); });
  rows.count("rows", values, {.by = keys});

  const std::string settings =
      concat("moments_by_key(correction=", options.correction,
             options.rows_per_key ? concat(", rows_per_key=", *options.rows_per_key) : "", ")");
  return reduce<Moments>(
      group, std::move(window), request_for(settings, options),
      [by_row, expected = options.rows_per_key](const Report& report, const MergedMetrics& merged) {
        if (expected) require_rows_per_key(report, merged, *expected);
        return moments_by_row(report, *by_row);
      });
}

Task<View> async_whiten(const Group& group, const View& values, const WhitenOptions& options) {
  const Term epsilon = term_of_double(options.epsilon);
  if (!epsilon.is_finite() || (epsilon.negative && !epsilon.is_zero())) {
    throw InputError(ErrorCode::invalid_argument,
                     concat("epsilon is ", options.epsilon, ". Give a finite number from 0."));
  }
  auto window = std::make_unique<Window>(group, options.shard);
  window->mean("mean", values, {.mask = options.mask, .nan = options.nan});
  window->var("var", values,
              {.mask = options.mask, .nan = options.nan, .correction = options.correction});
  const auto elements = std::make_shared<detail::Whitening>();
  OnArrival mine(window->backlog,
                 [elements](const VerbCall& call) { *elements = detail::Whitening(call); });
  mine.mean("mean", values, {.mask = options.mask, .nan = options.nan});
  return reduce<View>(
      group, std::move(window),
      request_for(concat("whiten(correction=", options.correction, ")"), options),
      [elements, shape = values.shape(), epsilon](const Report& report,
                                                  const MergedMetrics& /*merged*/) {
        const auto owned = std::make_shared<const std::vector<double>>(
            elements->results(term_at(report, "mean", {}), term_at(report, "var", {}), epsilon));
        return View(owned->data(), DType::float64, shape, detail::row_major_strides(shape), owned);
      });
}

Task<std::int64_t> async_count_tokens(const Group& group, std::span<const View> masks,
                                      const CountOptions& options) {
  auto window = std::make_unique<Window>(group, options.shard);
  for (const View& mask : masks) window->count("tokens", mask, {.mask = mask});
  return reduce<std::int64_t>(
      group, std::move(window), request_for("count_tokens()", options),
      [](const Report& report, const MergedMetrics& /*merged*/) { return report.count("tokens"); });
}

Moments moments_by_key(const Group& group, const View& values, const Keys& keys,
                       const MomentsOptions& options) {
  return detail::run_blocking(async_moments_by_key(group, values, keys, options));
}

View whiten(const Group& group, const View& values, const WhitenOptions& options) {
  return detail::run_blocking(async_whiten(group, values, options));
}

std::int64_t count_tokens(const Group& group, std::span<const View> masks,
                          const CountOptions& options) {
  return detail::run_blocking(async_count_tokens(group, masks, options));
}

std::int64_t count_tokens(const Group& group, const View& mask, const CountOptions& options) {
  return count_tokens(group, std::span(&mask, 1), options);
}

}  // namespace rankwise
