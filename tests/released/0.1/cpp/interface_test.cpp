// Uses all that rankwise.hpp and sim.hpp declare. Eigen comes with them, so it is not included
// here.
#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <sstream>
#include <stdexcept>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>

#include <rankwise/rankwise.hpp>
#include <rankwise/sim.hpp>

#include "checks.hpp"

namespace released {

using namespace rankwise;
using namespace std::chrono_literals;
using std::nullopt;

namespace {

template <class... Types>
constexpr bool copyable = (std::copyable<Types> && ...);
static_assert(copyable<Batch, Chunk, Confusion, Coverage, EarlyStopping, EvaluationOptions,
                       EvaluationResult, Fields, Gathered, Group, Indices, Keys, Lockstep, Moments,
                       Number, Padded, Plan, Report, Rows, Shape, StepCheck, View, sim::Trace>);
static_assert(std::is_nothrow_move_constructible_v<Metrics> &&
              std::is_nothrow_move_assignable_v<Metrics>);
static_assert(std::is_nothrow_move_constructible_v<Evaluation> &&
              std::is_nothrow_move_assignable_v<Evaluation>);
static_assert(std::derived_from<Error, std::runtime_error> &&
              std::derived_from<InputError, Error> && std::derived_from<AgreedError, Error> &&
              std::derived_from<TransportError, Error>);

// A later release may raise a limit.
static_assert(limits::name_bytes >= 1024 && limits::label_bytes >= 128 && limits::dimensions >= 16);
static_assert(limits::names >= 1 << 20 && limits::world_size >= 1 << 20);
static_assert(limits::elements >= 1LL << 48 && limits::payload_bytes >= 1ULL << 36);
static_assert(limits::classes >= 1 << 24 && limits::dense_classes >= 1 << 14);

template <class T>
std::string printed(const T& value) {
  std::ostringstream out;
  out << value;
  return out.str();
}

Number sum_of(const View& values) {
  Metrics metrics(Group::solo());
  metrics.sum("x", values);
  return metrics.sync()["x"];
}

Report report_of(double value) {
  Metrics metrics(Group::solo());
  metrics.mean("x", value);
  return metrics.sync();
}

/// One rank, whose exchanges fail once `broken` is set.
class Echo final : public Transport {
 public:
  explicit Echo(const bool& broken) : broken_(broken) {}
  int rank() const override { return 0; }
  int size() const override { return 1; }
  std::span<const std::byte> all_gather(std::span<const std::byte> mine,
                                        std::chrono::milliseconds timeout) override {
    EXPECT(timeout > 0ms && timeout <= 5s);
    if (broken_) throw std::runtime_error("the cable is cut");
    reply_.assign(mine.begin(), mine.end());
    return reply_;
  }

 private:
  const bool& broken_;
  std::vector<std::byte> reply_;
};

/// Its values arrive only when they are waited for.
struct LateCopy final : Transfer {
  bool ready() override { return host[0] != 0; }
  bool wait(std::chrono::milliseconds /*timeout*/) override {
    if (delivers) host = {1, 2};
    return delivers;
  }
  std::array<float, 2> host{};
  bool delivers = true;
};

}  // namespace

BOOST_AUTO_TEST_SUITE(released_interface)

BOOST_AUTO_TEST_CASE(error_codes) {
  using enum ErrorCode;
#define CODE(number, name) {number, name, #name}
  const std::vector<std::tuple<int, ErrorCode, std::string_view>> codes{
      CODE(1, invalid_argument),  CODE(2, invalid_shape),     CODE(3, invalid_dtype),
      CODE(4, invalid_name),      CODE(5, limit_exceeded),    CODE(6, unknown_name),
      CODE(7, device_timeout),    CODE(8, invalid_snapshot),  CODE(9, newer_snapshot),
      CODE(20, kind_conflict),    CODE(21, type_conflict),    CODE(22, invalid_weight),
      CODE(23, integer_overflow), CODE(24, invalid_id),       CODE(25, repeated_id),
      CODE(26, missing_ids),      CODE(27, incomplete_field), CODE(28, call_mismatch),
      CODE(29, rank_failed),      CODE(30, invalid_step),     CODE(31, invalid_label),
      CODE(32, incomplete_key),   CODE(40, rank_absent),      CODE(41, transport_failed),
      CODE(42, corrupt_message),  CODE(43, version_mismatch), CODE(44, group_closed)};
#undef CODE
  for (const auto& [number, code, name] : codes) {
    EXPECT(static_cast<int>(code) == number && to_string(code) == name);
  }
  const TransportError error(rank_absent, "gone", {1, 2});
  EXPECT(error.code() == rank_absent && error.ranks() == std::vector{1, 2});
  EXPECT(std::string(error.what()) == "gone" && Error(invalid_id, "mine").ranks().empty());
}

BOOST_AUTO_TEST_CASE(dtypes) {
  using enum DType;
  const std::vector<std::tuple<View, DType, std::string_view, std::size_t>> scalars{
      {true, boolean, "bool", 1},
      {std::int8_t{1}, int8, "int8", 1},
      {std::int16_t{1}, int16, "int16", 2},
      {1, int32, "int32", 4},
      {1LL, int64, "int64", 8},
      {std::uint8_t{1}, uint8, "uint8", 1},
      {std::uint16_t{1}, uint16, "uint16", 2},
      {1U, uint32, "uint32", 4},
      {std::uint64_t{1}, uint64, "uint64", 8},
      {Eigen::half(1.0F), float16, "float16", 2},
      {Eigen::bfloat16(1.0F), bfloat16, "bfloat16", 2},
      {1.0F, float32, "float32", 4},
      {1.0, float64, "float64", 8}};
  int number = 0;
  for (const auto& [view, dtype, name, size] : scalars) {
    EXPECT(view.dtype() == dtype && view.shape().empty() && sum_of(view) == 1);
    EXPECT(static_cast<int>(dtype) == number++ && to_string(dtype) == name &&
           size_of(dtype) == size);
  }
}

BOOST_AUTO_TEST_CASE(shapes) {
  Shape shape;
  EXPECT(shape.empty());
  shape.push_back(2);
  shape.push_back(0);
  shape[1] = 3;
  const Ints extents{2, 3};
  EXPECT(shape == Shape{2, 3} && shape == Shape(extents) && shape != Shape{2});
  EXPECT(shape.size() == 2 && std::as_const(shape)[0] == 2);
  EXPECT(Ints(shape.begin(), shape.end()) == extents);
  EXPECT(to_string(shape) == "[2, 3]" && printed(shape) == "[2, 3]");
}

BOOST_AUTO_TEST_CASE(what_converts_to_a_view) {
  const std::array<short, 3> array{1, 2, 3};
  EXPECT(sum_of({1, 2, 3}) == 6 && sum_of(array) == 6 && sum_of(std::span(array).first(2)) == 3);
  EXPECT(sum_of(Doubles{1e16, 1, -1e16, 1}) == 2 && sum_of(std::vector{true, false, true}) == 2);

  const Eigen::MatrixXd matrix{{1, 2, 3}, {4, 5, 6}};
  EXPECT(View(matrix).shape() == Shape{2, 3});
  EXPECT(View(matrix).to_vector<double>() == Doubles{1, 2, 3, 4, 5, 6});
  EXPECT(View(matrix.transpose()).to_vector<double>() == Doubles{1, 4, 2, 5, 3, 6});
  EXPECT(View(matrix.row(1)).shape() == Shape{3} && sum_of(matrix.block(0, 1, 2, 2)) == 16);
  EXPECT(sum_of(matrix.array() * 2) == 42 && sum_of(matrix.array() > 4).integer() == 2);
  EXPECT(sum_of(Eigen::Map<const Eigen::ArrayX<short>>(array.data(), 2)) == 3);

  const View kept = Doubles{1, 2};
  const View kept_too = Eigen::Vector2f(3, 4);
  EXPECT(sum_of(kept) == 3 && sum_of(kept_too) == 7);
}

BOOST_AUTO_TEST_CASE(views) {
  const auto owned = std::make_shared<std::array<int, 4>>(std::array{1, 2, 3, 4});
  const View dense(owned->data(), DType::int32, {2, 2});
  EXPECT(dense.size() == 4 && dense.strides() == Shape{2, 1} && dense.transfer() == nullptr);
  EXPECT(dense.data() == reinterpret_cast<const std::byte*>(owned->data()));
  EXPECT(dense[1][0].item<int>() == 3);

  View strided(&owned->back(), DType::int32, {2, 2}, {-2, 0}, owned);
  std::array<int, 4> copied{};
  strided.copy_to(copied.data());
  EXPECT(copied == std::array{4, 4, 2, 2} && owned.use_count() == 2);
  const View moved = std::move(strided);
  strided = dense;
  EXPECT(sum_of(moved) == 12 && sum_of(strided) == 10);
  EXPECT(raises(ErrorCode::invalid_dtype, [&] { dense.to_vector<float>(); }));
}

BOOST_AUTO_TEST_CASE(a_transfer_of_ones_own) {
  const auto copy = std::make_shared<LateCopy>();
  const View view = View::arriving(copy->host.data(), DType::float32, {2}, copy);
  Metrics metrics(Group::solo());
  metrics.sum("x", view);
  EXPECT(view.transfer() == copy.get() && !copy->ready());
  copy->delivers = false;
  EXPECT(raises(ErrorCode::device_timeout, [&] { metrics.sync(); }));
  copy->delivers = true;
  EXPECT(metrics.sync()["x"] == 3);
}

BOOST_AUTO_TEST_CASE(what_converts_to_rows) {
  const auto type_of = [](const Rows& rows) { return std::pair(rows.size(), rows.type()); };
  const auto is = [](std::int64_t size, RowType type) {
    return std::pair(size, std::optional(type));
  };
  const RowType text{.form = RowType::Form::text, .dtype = DType::uint8, .dimensions = 1};
  const RowType scalars{RowType::Form::numbers, DType::int32, 0};
  const RowType lines{RowType::Form::numbers, DType::int32, 1};
  EXPECT(type_of(5) == is(1, scalars) && type_of({5, 6}) == is(2, scalars));
  EXPECT(type_of(std::vector{5, 6, 7}) == is(3, scalars));
  EXPECT(type_of({{5, 6}, {7}}) == is(2, lines));
  EXPECT(type_of(std::list<std::vector<int>>{{5}, {}}) == is(2, lines));
  EXPECT(type_of(Eigen::MatrixXi::Zero(3, 2)) == is(3, lines));
  EXPECT(type_of("one") == is(1, text) && type_of(std::string("one")) == is(1, text));
  EXPECT(type_of({"a", "b"}) == is(2, text) && type_of(Texts{"a", "", "c"}) == is(3, text));
  EXPECT(type_of(std::vector<std::string_view>{"a"}) == is(1, text));
  EXPECT(type_of(std::vector<std::byte>(4)) == is(1, {.form = RowType::Form::bytes}));
  const auto [form, dtype, dimensions] = lines;
  EXPECT(form == RowType::Form::numbers && dtype == DType::int32 && dimensions == 1);
  EXPECT(to_string(text) == "text");
}

BOOST_AUTO_TEST_CASE(lists_of_rows) {
  Rows numbers;
  EXPECT(numbers.empty() && !numbers.type().has_value());
  numbers.push_back(View{5, 6});
  const Rows before = numbers;
  numbers.push_back(std::vector{7});
  EXPECT(numbers == Rows{{5, 6}, {7}} && before != numbers);
  Ints sizes;
  for (const View row : numbers) sizes.push_back(row.size());
  EXPECT(sizes == Ints{2, 1} && numbers[1].to_vector<int>() == std::vector{7});
  EXPECT(raises(ErrorCode::type_conflict, [&] { numbers.push_back("text"); }));

  const std::vector blob{std::byte{255}};
  Rows blobs;
  blobs.push_back(blob);
  const std::span<const std::byte> borrowed = blobs.bytes(0);
  EXPECT(std::ranges::equal(borrowed, blob));

  // A temporary gives copies.
  const View row = Rows{{5, 6}}[0];
  const std::string text = Rows("\xFF cut \xE6").text(0);
  const std::vector<std::byte> bytes = Rows(blob).bytes(0);
  EXPECT(row.to_vector<int>() == std::vector{5, 6} && text == "\xFF cut \xE6" && bytes == blob);
}

BOOST_AUTO_TEST_CASE(padding) {
  const Rows tokens{{5, 6}, {7, 8, 9}};
  const Padded padded =
      pad(tokens, {.side = Side::left, .fill = -1, .length = 3, .multiple = 2, .dimensions = 1});
  const auto& [values, mask, lengths, side] = padded;
  EXPECT(values.to_vector<int>() == std::vector{-1, -1, 5, 6, -1, 7, 8, 9});
  EXPECT(mask[0].to_vector<bool>() == std::vector{false, false, true, true});
  EXPECT(lengths.to_vector<std::int64_t>() == Ints{2, 3} && side == Side::left);
  EXPECT(unpad(padded) == tokens && unpad(Padded{values, mask, lengths, side}) == tokens);
  EXPECT(unpad(padded.values, {.lengths = padded.lengths, .side = padded.side}) == tokens);
  EXPECT(unpad(values, {.mask = padded.mask}) == tokens);
  EXPECT(unpad(values, {nullopt, Side::right, mask}) == tokens);
  EXPECT(pad(tokens).values.to_vector<int>() == std::vector{5, 6, 0, 7, 8, 9});

  const std::vector<Eigen::MatrixXi> grids{Eigen::MatrixXi{{1, 2}}, Eigen::MatrixXi{{3}, {4}}};
  EXPECT(pad(grids, {Side::right, 9, nullopt, 1, 2}).values.to_vector<int>() ==
         std::vector{1, 2, 9, 9, 3, 9, 4, 9});
  EXPECT(stack({{1, 2}, {3, 4}, {5, 6}}).shape() == Shape{3, 2});
  EXPECT(raises(ErrorCode::invalid_shape, [&] { stack(tokens); }));
}

BOOST_AUTO_TEST_CASE(groups) {
  const Group solo = Group::solo();
  EXPECT(solo.rank() == 0 && solo.size() == 1 && !solo.closed());
  const auto [timeout, fail_timeout, backlog_bytes] = solo.options();
  EXPECT(timeout == 10min && fail_timeout == 30s && backlog_bytes == 64 << 20);

  simulate(3, [](Group& given) {
    Group copy = given;
    const Group group = std::move(copy);
    const Gathered all = group.gather(Ints(static_cast<std::size_t>(group.rank()), group.rank()));
    EXPECT(all.rows == Rows(Ints{1, 2, 2}) && all.counts == Ints{0, 1, 2});
    const auto [rows, counts] = given.gather("a", {.label = "names", .step = 1});
    EXPECT(texts_of(rows) == Texts(3, "a") && counts == Ints(3, 1));

    const std::string mine = std::to_string(group.rank());
    EXPECT(group.broadcast(mine).text(0) == "0");
    EXPECT(group.broadcast(mine, {.root = 1, .label = "name", .step = 2}).text(0) == "1");
    EXPECT(group.broadcast({group.rank(), 7}, {2, "name", 3}) == Rows{2, 7});
    EXPECT(group.any(group.rank() == 1) && !group.any(false, {"stop", 4}));
    EXPECT(group.all(true) && !group.all(group.rank() == 1, {.label = "go"}));
    EXPECT(raises<AgreedError>(ErrorCode::call_mismatch,
                               [&] { group.any(true, {.step = group.rank()}); }, {0, 1, 2}));
    const std::string label(limits::label_bytes + 1, 'a');
    EXPECT(raises(ErrorCode::limit_exceeded, [&] { group.any(true, {.label = label}); }));
  });
}

BOOST_AUTO_TEST_CASE(failures_reach_all_ranks) {
  simulate(2, [](const Group& group) {
    if (group.rank() == 1) {
      group.fail(std::runtime_error("by hand"));
      BOOST_CHECK_THROW(group.guard([] { throw std::out_of_range("guarded"); }), std::out_of_range);
    } else {
      const auto vote = [&] { group.guard([&] { group.any(true); }); };
      EXPECT(raises<AgreedError>(ErrorCode::rank_failed, vote, {1}));
      EXPECT(raises<AgreedError>(ErrorCode::rank_failed, vote, {1}));
    }
    EXPECT(group.guard([&] { return group.all(true); }));
  });
}

BOOST_AUTO_TEST_CASE(a_transport_of_ones_own) {
  bool broken = false;
  const Group group(std::make_unique<Echo>(broken),
                    {.timeout = 5s, .fail_timeout = 1s, .backlog_bytes = 1024});
  const GroupOptions& options = group.options();
  EXPECT(options.timeout == 5s && options.fail_timeout == 1s && options.backlog_bytes == 1024);
  EXPECT(Group(std::make_unique<Echo>(broken), {4s, 2s, 512}).options().backlog_bytes == 512);
  EXPECT(Group(std::make_unique<Echo>(broken)).options().timeout == 10min);
  EXPECT(group.gather("mine").rows.text(0) == "mine");

  Metrics metrics(group);
  metrics.sum("kept", 3);
  broken = true;
  EXPECT(raises<TransportError>(ErrorCode::transport_failed, [&] { metrics.sync(); }));
  EXPECT(group.closed() && std::as_const(metrics).local()["kept"] == 3);
  EXPECT(raises<TransportError>(ErrorCode::group_closed, [&] { group.any(true); }));
}

BOOST_AUTO_TEST_CASE(verbs_and_their_options) {
  const auto program = [](const Group& group, bool by_place) {
    Metrics metrics(group, by_place ? MetricsOptions{group.rank()} : MetricsOptions{.shard = 1});
    // Both ranks are shard 0, so 1, 3 and 8 count once, with weights 1, 2 and 1.
    const Doubles x{1, 3, 8, NAN, 99};
    const Ints labels{0, 1, 0, 1, 1};
    const View mask{1, 1, 1, 1, 0};
    const View weight{1, 2, 1, 1, 1};
    RecordOptions plain{.mask = mask, .nan = Nan::skip, .by = "k", .shard = 0};
    MeanOptions mean{.mask = mask, .weight = weight, .nan = Nan::skip, .by = "k", .shard = 0};
    SpreadOptions spread{
        .mask = mask, .weight = weight, .nan = Nan::skip, .by = "k", .shard = 0, .correction = 0};
    LabelOptions labelled{
        .mask = mask, .weight = weight, .nan = Nan::skip, .by = "k", .shard = 0, .ignore = -100};
    if (by_place) {
      plain = {mask, Nan::skip, "k", 0};
      mean = {mask, weight, Nan::skip, "k", 0};
      spread = {mask, weight, Nan::skip, "k", 0, 0};
      labelled = {mask, weight, Nan::skip, "k", 0, -100};
    }
    Recorder& recorder = metrics;
    recorder.sum("sum", x, plain);
    recorder.total("total", x, plain);
    recorder.min("min", x, plain);
    recorder.max("max", x, plain);
    recorder.count("count", x, plain);
    recorder.ratio("ratio", x, {1, 2, 5, 1, 1}, plain);
    recorder.quantile("quantile", x, 0.75, plain);
    recorder.median("median", x, plain);
    recorder.mean("mean", x, mean);
    recorder.var("var", x, spread);
    recorder.std("std", x, spread);
    recorder.auroc("auroc", x, labels, labelled);
    recorder.classify("c", {0, 1, 1, 0, 0}, {0, 1, 0, -100, 1}, 2, labelled);
    recorder.count("shards", 1);
    return by_place ? metrics.sync({"train", 1, true})
                    : metrics.sync({.label = "train", .step = 1, .reset = true});
  };
  const std::map<std::string, double> expected{{"sum", 12},
                                               {"total", 12},
                                               {"min", 1},
                                               {"max", 8},
                                               {"count", 3},
                                               {"ratio", 1.5},
                                               {"quantile", 5.5},
                                               {"median", 3},
                                               {"mean", 3.75},
                                               {"var", 6.6875},
                                               {"std", std::sqrt(6.6875)},
                                               {"auroc", 0.5}};
  for (const bool by_place : {false, true}) {
    const Report report =
        simulate(2, [&](const Group& group) { return program(group, by_place); })[1];
    for (const auto& [name, value] : expected) {
      BOOST_CHECK_MESSAGE(report[name] == value && report[name + "/k"] == value, name);
      BOOST_CHECK_MESSAGE(report.count(name) == 3 && report.skipped(name) == 1, name);
    }
    EXPECT(report["c/accuracy"] == 0.75 && report["shards"] == (by_place ? 2 : 1));
  }
}

BOOST_AUTO_TEST_CASE(verbs_without_options) {
  Metrics metrics(Group::solo());
  const Eigen::Array3i x(1, 3, 5);
  metrics.total("total", x);
  metrics.min("min", x);
  metrics.max("max", x);
  metrics.ratio("ratio", x, x * 2);
  metrics.quantile("quantile", x, 0.25);
  metrics.median("median", x);
  metrics.var("var", x);
  metrics.std("std", x);
  metrics.auroc("auroc", x, x > 1);
  metrics.mean("masked", x, {.mask = x != 1});
  EXPECT(printed(metrics.sync()) ==
         "auroc=1 masked=4 max=5 median=3 min=1 quantile=2 ratio=0.5 std=2 total=9 var=4");
  metrics.mean("nan", {1.0, std::nan("")}, {.nan = Nan::propagate});
  EXPECT(std::isnan(static_cast<double>(metrics.sync()["nan"])));
}

BOOST_AUTO_TEST_CASE(what_converts_to_keys) {
  const auto keys_of = [](const Keys& keys) {
    Metrics metrics(Group::solo());
    metrics.sum("x", {1, 2}, {.by = keys});
    return metrics.sync().keys("x");
  };
  EXPECT(keys_of(7) == Texts{"7"} && keys_of({2, -1}) == Texts{"-1", "2"});
  EXPECT(keys_of(Ints{3, 3}) == Texts{"3"} && keys_of(Eigen::Array2i(4, 5)) == Texts{"4", "5"});
  EXPECT(keys_of("de") == Texts{"de"} && keys_of(std::string("de")) == Texts{"de"});
  EXPECT(keys_of({"en", "de"}) == Texts{"de", "en"} && keys_of(Texts{"a", "a"}) == Texts{"a"});
  EXPECT(keys_of(std::list<std::string_view>{"a", "b"}) == Texts{"a", "b"});
}

BOOST_AUTO_TEST_CASE(reports_and_numbers) {
  Report report;
  EXPECT(report.empty());
  Metrics metrics(Group::solo());
  metrics.sum("tokens", (1LL << 53) + 1);
  metrics.mean("loss", 0.25);
  metrics.mean("absent", Doubles{});
  report = metrics.sync();
  EXPECT(report.size() == 2 && report.contains("loss") && !report.contains("absent"));
  EXPECT(raises(ErrorCode::unknown_name, [&] { report["absent"]; }));

  std::map<std::string, double> logged;
  for (const auto& [name, number] : report) logged[name] = number;
  EXPECT(logged == std::map<std::string, double>{{"loss", 0.25}, {"tokens", 0x1p53}});
  EXPECT(std::map<std::string, double>(report.begin(), report.end()) == logged);
  EXPECT(report.begin()->first == "loss" && report.end() - report.begin() == 2);

  const double loss = report["loss"];
  const Number tokens = report["tokens"];
  EXPECT(loss == 0.25 && tokens.is_integer() && tokens.integer() == (1LL << 53) + 1);
  EXPECT(to_string(Number(0.1)) == "0.1" && printed(Number(std::int64_t{7})) == "7");
  EXPECT(raises(ErrorCode::invalid_dtype, [&] { report["loss"].integer(); }));
}

BOOST_AUTO_TEST_CASE(a_confusion_matrix) {
  Metrics metrics(Group::solo());
  metrics.classify("c", {0, 0, 0, 1, 0, 0}, {0, 0, 0, 1, 1, 1}, 3);
  const Confusion confusion = metrics.sync().confusion("c");
  static_assert(std::is_same_v<decltype(confusion.matrix()), Eigen::MatrixXd>);
  static_assert(std::is_same_v<decltype(confusion.f1()), Eigen::VectorXd>);
  EXPECT(confusion.classes() == 3 && confusion.accuracy() == 4.0 / 6);
  EXPECT(confusion.matrix() == Eigen::MatrixXd{{3, 0, 0}, {2, 1, 0}, {0, 0, 0}});
  EXPECT(confusion.support() == Eigen::Vector3d(3, 3, 0));
  EXPECT(confusion.precision() == Eigen::Vector3d(0.6, 1, 0));
  EXPECT(confusion.recall()(1) == 1.0 / 3 && confusion.f1().sum() == 1.25);
  EXPECT(confusion.precision(Average::macro) == 0.8 && confusion.recall(Average::micro) == 4.0 / 6);
  EXPECT(confusion.f1(Average::weighted) == 0.625);
}

BOOST_AUTO_TEST_CASE(windows_moves_and_snapshots) {
  std::vector<Metrics> held;
  held.emplace_back(Group::solo());
  held[0].total("all", 1);
  held[0].sum("x", 1);
  Metrics metrics = std::move(held[0]);
  const std::vector<std::byte> saved = metrics.save({.label = "checkpoint", .step = 1});
  EXPECT(metrics.save() == saved && std::as_const(metrics).snapshot() == saved);
  EXPECT(printed(metrics.sync({.reset = false})) == "all=1 x=1");
  EXPECT(printed(metrics.sync({"", nullopt, false})) == "all=1 x=1");
  metrics.sync();
  metrics.total("all", 2);
  metrics.sum("y", 2);
  metrics.discard("y");
  EXPECT(printed(metrics.local()) == "all=3");
  metrics.discard();

  held[0] = std::move(metrics);
  EXPECT(printed(held[0].sync()) == "all=1");
  held[0].load(saved);
  EXPECT(printed(held[0].sync()) == "all=1 x=1");
}

BOOST_AUTO_TEST_CASE(errors_of_metrics) {
  using enum ErrorCode;
  Metrics metrics(Group::solo());
  const auto sync = [&] { metrics.sync(); };
  const std::string long_name(limits::name_bytes + 1, 'x');
  EXPECT(raises(invalid_argument, [&] { metrics.quantile("x", 1, 2.0); }));
  EXPECT(raises(invalid_shape, [&] { metrics.sum("x", {1, 2}, {.mask = View{1, 0, 1}}); }));
  EXPECT(raises(invalid_name, [&] { metrics.sum("", 1); }));
  EXPECT(raises(limit_exceeded, [&] { metrics.sum(long_name, 1); }));
  EXPECT(raises(invalid_snapshot, [&] { metrics.load(std::vector<std::byte>(40)); }));
  metrics.mean("x", 1, {.weight = -1});
  EXPECT(raises(kind_conflict, [&] { metrics.sum("x", 1); }));
  EXPECT(raises<AgreedError>(invalid_weight, sync, {0}));
  metrics.discard();
  metrics.sum("x", {1LL << 62, 1LL << 62});
  EXPECT(raises<AgreedError>(integer_overflow, sync, {0}));
  metrics.discard();
  metrics.classify("x", {0}, {2}, 2);
  EXPECT(raises<AgreedError>(invalid_label, sync, {0}));
}

BOOST_AUTO_TEST_CASE(plans) {
  const auto dealt = [](const Plan& plan) {
    std::string text;
    for (int rank = 0; rank < plan.world_size(); ++rank) {
      for (const Ints& ids : plan.batches(rank)) {
        for (const std::int64_t id : ids) text += std::to_string(id);
        text += ' ';
      }
      text.back() = '|';
    }
    return text;
  };
  const Ints reversed{6, 5, 4, 3, 2, 1, 0};
  const DistributedSamplerOptions sampler{.batch_size = 2,
                                          .world_size = 3,
                                          .sampler_drop_last = true,
                                          .loader_drop_last = false,
                                          .order = reversed};
  const BatchShardOptions shard{.batch_size = 3,
                                .world_size = 3,
                                .drop_last = false,
                                .even_batches = false,
                                .split_batches = true,
                                .order = reversed};
  const StridedOptions strided{
      .batch_size = 2, .world_size = 3, .drop_last = true, .order = reversed};
  const ContiguousOptions contiguous{
      .batch_size = 2, .world_size = 3, .drop_last = true, .balanced = false, .order = reversed};
  EXPECT(dealt(Plan::distributed_sampler(7, sampler)) == "63|52|41|");
  EXPECT(dealt(Plan::batch_shard(7, shard)) == "6 3 0|5 2|4 1|");
  EXPECT(dealt(Plan::strided(7, strided)) == "63|52|41|");
  EXPECT(dealt(Plan::contiguous(7, contiguous)) == "65|32|");
  EXPECT(dealt(Plan::distributed_sampler(7, {3, 2, false, true, reversed})) == "642|531|");
  EXPECT(dealt(Plan::batch_shard(7, {2, 3, true, true, false, reversed})) == "65|43|21|");
  EXPECT(dealt(Plan::strided(7, {2, 3, false, reversed})) == "63 0|52|41|");
  EXPECT(dealt(Plan::contiguous(7, {2, 3, false, true, reversed})) == "65 4|32|10|");
  EXPECT(dealt(Plan::distributed_sampler(7, {2, 3})) == "03 6|14 0|25 1|");
  EXPECT(dealt(Plan::contiguous(2, {})) == "0 1|");

  const Plan plan = Plan::batch_shard(7, {.batch_size = 2, .world_size = 3});
  EXPECT(dealt(plan) == "01 60|23 12|45 34|" && to_string(plan).starts_with("batch_shard(7"));
  EXPECT(plan.size() == 7 && plan.steps(1) == 2 && plan.batch_size(0, 1) == 2);
  EXPECT(plan.batch(0, 1) == Ints{6, 0} && plan.slot(0, 1, 0) == Slot{.id = 6, .filler = false});
  const auto [id, filler] = plan.slot(1, 1, 0);
  EXPECT(id == 1 && filler && plan.slot(1, 1, 1) == Slot{2, true});
}

BOOST_AUTO_TEST_CASE(an_evaluation_by_ids) {
  const auto results = simulate(2, [](const Group& group) {
    Evaluation first(group, {.size = 4, .allow_missing = true});
    const Ints ids = group.rank() == 0 ? Ints{2, 2} : Ints{0, 2};
    Batch batch = first.batch(ids, {.part = View{1, 0}});
    EXPECT(batch.size() == 2);
    batch.sum("ranks", {group.rank(), group.rank()});
    batch.collect("numbers", ids);
    batch.collect("matrix", Eigen::MatrixXi::Constant(2, 3, group.rank()));
    batch.collect("ragged", std::vector<Doubles>{{0.5}, {}});
    batch.collect("braced", {{1, 2}, {3}});
    Batch copy = batch;
    copy.collect("text", Texts{"second", "first"});
    copy.collect("dropped", Rows{"a", "b"});

    Evaluation evaluation = std::move(first);
    evaluation.discard("dropped");
    EXPECT(std::as_const(evaluation).local().metrics["ranks"] == 2 * group.rank());
    first = std::move(evaluation);
    return first.finish(
        {.label = "eval", .step = 1, .allow_missing = false, .allow_repeats = false});
  });

  EvaluationResult result;
  result = results[1];
  const auto& [metrics, ids, parts, rows, coverage] = result;
  EXPECT(metrics["ranks"] == 1 && ids.to_vector() == Ints{0, 2, 2} &&
         parts.to_vector() == Ints{1, 0, 1});
  EXPECT(rows["numbers"] == Rows(Ints{0, 2, 2}) &&
         rows["matrix"][0].to_vector<int>() == std::vector(3, 1));
  EXPECT(rows["ragged"] == Rows(std::vector<Doubles>{{0.5}, {}, {0.5}}));
  EXPECT(rows["braced"] == Rows{{1, 2}, {3}, {1, 2}});
  EXPECT(texts_of(rows["text"]) == Texts{"second", "first", "second"});
  const auto& [samples, repeats, missing, complete] = coverage;
  EXPECT(samples == 2 && repeats == 1 && missing.to_vector() == Ints{1, 3} && complete == false);
  EXPECT(result.coverage.samples == 2 && result.coverage.missing == missing);
  EXPECT(raises(ErrorCode::unknown_name, [&] { result.rows["dropped"]; }));
}

BOOST_AUTO_TEST_CASE(results_of_ones_own) {
  Indices ids;
  EXPECT(ids.empty());
  for (const int id : {4, 9, 2}) ids.push_back(id);
  EXPECT(ids.size() == 3 && ids[1] == 9 && Ints(ids.begin(), ids.end()) == Ints{4, 9, 2});
  Indices longer = ids;
  longer.push_back(0);
  EXPECT(ids != longer && std::ranges::max(ids) == 9);

  const Fields fields(Fields::Map{{"b", Rows{1, 2, 3}}, {"a", Rows{"x", "y", "z"}}});
  EXPECT(fields.size() == 2 && fields.contains("a") && !fields.contains("c") && Fields().empty());
  std::map<std::string, Rows> copied;
  for (const auto& [name, rows] : fields) copied[name] = rows;
  EXPECT(copied.at("b") == Rows{1, 2, 3} && fields.begin()->first == "a");
  const Rows& outlives = Fields(fields)["b"];
  EXPECT(outlives == Rows{1, 2, 3});

  const Chunk chunk{ids, Indices(), fields};
  EXPECT(chunk.ids == ids && chunk.parts.empty() && chunk.rows.size() == 2);
  const EvaluationResult result{report_of(1), ids, Indices(), fields, {3, 1, Indices(), true}};
  EXPECT(result.ids == ids && result.coverage.repeats == 1 && result.coverage.complete == true);
  const Gathered gathered{Rows{1, 2}, {2}};
  EXPECT(gathered.rows.size() == 2 && gathered.counts == Ints{2});
}

BOOST_AUTO_TEST_CASE(an_evaluation_by_a_plan_with_replicas_and_a_sink) {
  const Plan plan = Plan::distributed_sampler(5, {.batch_size = 2, .world_size = 2});
  for (const bool by_place : {false, true}) {
    std::vector<Ints> flushed;
    const auto sink = [&](const Chunk& chunk) {
      const auto& [ids, parts, rows] = chunk;
      EXPECT(rows["id"] == Rows(ids.to_vector()) && parts[0] == 6);
      flushed.push_back(ids.to_vector());
    };
    const auto results = simulate(4, [&](const Group& group) {
      const int shard = group.rank() / 2;
      const EvaluationOptions named{.size = nullopt,
                                    .plan = plan,
                                    .allow_missing = false,
                                    .allow_repeats = false,
                                    .shard = shard,
                                    .root = 3,
                                    .sink = sink,
                                    .name = "dev"};
      const EvaluationOptions placed{nullopt, plan, false, false, shard, 3, sink, "dev"};
      Evaluation evaluation(group, by_place ? placed : named);
      for (const Ints& ids : evaluation.plan().value_or(Plan::strided(0, {})).batches(shard)) {
        Batch batch = by_place ? evaluation.batch(ids, {6}) : evaluation.batch({.part = 6});
        batch.mean("id", ids);
        batch.collect("id", ids);
        evaluation.flush(by_place ? FlushOptions{false} : FlushOptions{.allow_repeats = false});
      }
      return evaluation.finish();
    });
    EXPECT(flushed == std::vector<Ints>{{0, 1, 2, 3}, {4}});
    EXPECT(results[0].metrics["id"] == 2 && results[3].rows.empty());
    EXPECT(results[0].coverage.complete == true);
  }
}

BOOST_AUTO_TEST_CASE(errors_and_snapshots_of_an_evaluation) {
  using enum ErrorCode;
  Evaluation evaluation(Group::solo(), {.size = 3});
  evaluation.batch({0}).sum("one", {1});
  evaluation.batch(Eigen::ArrayXi::Zero(1)).sum("one", {1});
  Batch batch = evaluation.batch(std::array{1U});
  batch.sum("one", {1});
  EXPECT(raises(invalid_shape, [&] { batch.sum("one", 1); }));
  EXPECT(raises(invalid_dtype, [&] { evaluation.batch(Doubles{0.5}); }));
  EXPECT(raises(invalid_argument, [&] { evaluation.flush(); }));
  EXPECT(raises<AgreedError>(repeated_id, [&] { evaluation.finish({"", 1, true, false}); }, {0}));
  EXPECT(raises<AgreedError>(missing_ids, [&] { evaluation.finish({"", 1, false, true}); }));
  const auto saved = evaluation.save({.label = "checkpoint", .step = 1, .allow_repeats = true});
  EXPECT(evaluation.save({"checkpoint", 2, true}) == saved);
  EXPECT(evaluation.finish({"", 1, true, true}).metrics["one"] == 2);

  evaluation.load(saved);
  const Evaluation& loaded = evaluation;
  EXPECT(loaded.resumed().to_vector() == Ints{0, 1} && loaded.remaining().to_vector() == Ints{2});
  EXPECT(!loaded.plan().has_value());
  evaluation.discard();
  evaluation.batch({3}).sum("one", {1});
  EXPECT(raises<AgreedError>(invalid_id, [&] { evaluation.finish(); }, {0}));
}

BOOST_AUTO_TEST_CASE(statistics_for_a_step) {
  simulate(3, [](const Group& group) {
    // Rank 2 is a replica of rank 1, so the values that count are 1, 3 and 5.
    const int shard = std::min(group.rank(), 1);
    const Doubles x = shard == 0 ? Doubles{1, NAN, 9} : Doubles{3, 5, 9};
    const View mask{1, 1, 0};
    const MomentsOptions by_key{.mask = mask,
                                .nan = Nan::skip,
                                .shard = shard,
                                .correction = 1,
                                .rows_per_key = 6,
                                .label = "grpo",
                                .step = 1};
    const Moments moments = moments_by_key(group, x, "prompt", by_key);
    EXPECT(moments.mean == Doubles(3, 3) && moments.std == Doubles(3, 2) &&
           moments.count == Ints(3, 3));
    const auto [mean, deviation, count] =
        moments_by_key(group, x, {7, 7, 7}, {mask, Nan::skip, shard, 1, 6, "grpo", 2});
    EXPECT(mean == moments.mean && deviation == moments.std && count == moments.count);

    const Doubles whitened = shard == 0 ? Doubles{-0.5, 0, 0} : Doubles{0, 0.5, 0};
    const WhitenOptions white{.mask = mask,
                              .nan = Nan::skip,
                              .shard = shard,
                              .correction = 1,
                              .epsilon = 12,
                              .label = "ppo",
                              .step = 1};
    EXPECT(whiten(group, x, white).to_vector<double>() == whitened);
    EXPECT(whiten(group, x, {mask, Nan::skip, shard, 1, 12, "ppo", 2}).to_vector<double>() ==
           whitened);

    const std::vector<View> masks{mask, View{true}};
    EXPECT(count_tokens(group, masks, {.shard = shard, .label = "tokens", .step = 1}) == 6);
    EXPECT(count_tokens(group, mask, {shard, "tokens", 2}) == 4);
    EXPECT(count_tokens(group, masks) == 9 && count_tokens(group, Ints{0, 4}) == 3);
  });
  const Group solo = Group::solo();
  EXPECT(moments_by_key(solo, {1, 3}, {"a", "b"}).mean == Doubles{1, 3});
  EXPECT(std::abs(whiten(solo, {1, 3, 5})[2].item<double>() - (1 - (1e-8 / 8))) < 1e-14);
  EXPECT(raises<AgreedError>(ErrorCode::incomplete_key,
                             [&] { moments_by_key(solo, {1}, {7}, {.rows_per_key = 2}); }, {0}));
}

BOOST_AUTO_TEST_CASE(step_checks) {
  simulate(2, [](const Group& group) {
    StepCheck sound(group, 2);
    sound.list("prompts", Texts(2)).length("masks", 2).array("tokens", {2, 5});
    sound.score("rewards", 0, {}).score("rewards", 1, {1}).scores("values", {2, 1});
    BOOST_CHECK_NO_THROW(sound.run({.label = "step", .step = 1}));

    std::vector<StepCheck> faulty(6, sound);
    if (group.rank() == 1) {
      faulty[0].list("x", Texts(3));
      faulty[1].length("x", 1);
      faulty[2].array("x", {5, 2});
      faulty[3].score("x", 0, {1, 1});
      faulty[4].scores("x", {2, 2});
      faulty[5].refuse("x", "text", "numbers");
    }
    for (const StepCheck& check : faulty) {
      EXPECT(raises<AgreedError>(ErrorCode::invalid_step, [&] { check.run(); }, {1}));
    }
  });
}

BOOST_AUTO_TEST_CASE(lockstep) {
  const auto steps = simulate(2, [](const Group& group) {
    Lockstep loop(group);
    std::string taken;
    while (loop.next(loop.steps() < 1 + (2 * group.rank()))) taken += loop.filler() ? '-' : 'x';
    return taken;
  });
  EXPECT(steps == Texts{"x--", "xxx"});
}

BOOST_AUTO_TEST_CASE(early_stopping) {
  const EarlyStoppingOptions named{.goal = Goal::maximize,
                                   .patience = 2,
                                   .min_change = 0.5,
                                   .stop_on_nan = false,
                                   .allow_absent = true};
  for (const auto& options : {named, EarlyStoppingOptions{Goal::maximize, 2, 0.5, false, true}}) {
    EarlyStopping stopping("x", options);
    EXPECT(!stopping.best().has_value() && stopping.update(report_of(1)));
    EXPECT(!stopping.update(report_of(NAN)) && !stopping.update(Report()) &&
           !stopping.should_stop());
    EarlyStopping copy = stopping;
    EXPECT(!stopping.update(report_of(1.5)) && stopping.should_stop());
    EXPECT(copy.update(report_of(2)) && !copy.should_stop());
    EXPECT(stopping.best().value_or(Number(0.0)) == 1);
  }
  EarlyStopping plain("x");
  EXPECT(plain.update(report_of(2)) && plain.update(report_of(1)));
  EXPECT(raises(ErrorCode::unknown_name, [&] { plain.update(Report()); }));
  EarlyStopping wary("x", {.goal = Goal::minimize, .stop_on_nan = true});
  EXPECT(!wary.update(report_of(NAN)) && wary.should_stop());
}

namespace {

// Arguments are named here, since GCC 12 mishandles some temporaries in a co_await.

Task<> await_the_calls_of_a_group(const Group& group) {
  const Rows mine = group.rank();
  const CallOptions call{.label = "call", .step = 1};
  const Gathered all = co_await group.async_gather(mine, call);
  const Rows first = co_await group.async_broadcast(mine);
  const bool any = co_await group.async_any(group.rank() == 1, call);
  const bool every = co_await group.async_all(group.rank() == 1);
  EXPECT(all.rows == Rows{0, 1} && first == Rows(0) && any && !every);

  const std::runtime_error cause("the cause");
  ErrorCode code = ErrorCode::invalid_argument;
  try {
    if (group.rank() == 0) co_await group.async_fail(cause);
    if (group.rank() == 1) co_await group.async_any(true);
  } catch (const AgreedError& error) {
    code = error.code();
  }
  EXPECT((code == ErrorCode::rank_failed) == (group.rank() == 1));
}

Task<void> await_the_calls_of_a_step(const Group& group) {
  const View x = group.rank() == 0 ? View{1, 3} : View{5};
  const Keys key = "prompt";
  const WhitenOptions options{.epsilon = 0};
  const std::vector<View> masks(1, x);
  const Moments moments = co_await async_moments_by_key(group, x, key);
  const View whitened = co_await async_whiten(group, x, options);
  const std::int64_t tokens = co_await async_count_tokens(group, masks);
  EXPECT(moments.mean[0] == 3 && std::abs(whitened[0].item<double>()) == 1 && tokens == 3);

  const StepCheck check(group, 1);
  co_await check.async_run();
  Lockstep loop(group);
  const bool more = co_await loop.async_next(group.rank() == 0);
  EXPECT(more && loop.filler() == (group.rank() == 1));
}

Task<double> await_every_call(Group group) {
  co_await await_the_calls_of_a_group(group);
  co_await await_the_calls_of_a_step(group);

  Metrics metrics(group);
  metrics.sum("x", 1);
  const std::vector<std::byte> window = co_await metrics.async_save();
  metrics.load(window);
  Task<Report> task = metrics.async_sync();
  const Report report = co_await task;
  EXPECT(report["x"] == 2);

  Evaluation evaluation(group, {.size = 2, .sink = [](const Chunk&) {}});
  evaluation.batch({group.rank()}).mean("id", {group.rank()});
  co_await evaluation.async_flush();
  const std::vector<std::byte> pass = co_await evaluation.async_save();
  evaluation.load(pass);
  const EvaluationResult result = co_await evaluation.async_finish();
  co_return result.metrics["id"];
}

Task<bool> vote_twice(const Group& group) {
  co_await group.async_any(true);
  co_return co_await group.async_any(group.rank() == 7);
}

}  // namespace

BOOST_AUTO_TEST_CASE(coroutines) {
  static_assert(std::is_same_v<Task<int>::value_type, int>);
  EXPECT(sim::run(2, await_every_call).results() == Doubles{0.5, 0.5});
  BOOST_CHECK_NO_THROW(sim::run(2, await_the_calls_of_a_step).results());

  const sim::Run<bool> run = sim::run(100, vote_twice);
  const auto& [outcomes, trace] = run;
  const sim::Outcome<bool>& last = outcomes.at(99);
  EXPECT(last.value() && last.error() == nullptr);
  const auto& [exchanges, deadlock] = trace;
  EXPECT(exchanges.size() == 2 && !deadlock.has_value());
  const sim::Exchange& exchange = run.trace.exchanges.at(0);
  const auto& [calls, bytes_per_rank] = exchange;
  EXPECT(calls.size() == 1 && exchange.calls[0].ranks.size() == 100);
  EXPECT(bytes_per_rank > 0 && exchange.bytes_per_rank == bytes_per_rank);
  EXPECT(sim::Outcome<int>::of([] { return 3; }).value() == 3);
}

BOOST_AUTO_TEST_CASE(faults) {
  using Kind = sim::Fault::Kind;
  const sim::Fault death{.kind = Kind::die, .rank = 1, .exchange = 1, .reaches = {}, .damage = {}};
  const auto run = sim::run(3, vote_twice, {.faults = {death}});
  EXPECT(raises<TransportError>(ErrorCode::rank_absent, [&] { run.outcomes[0].value(); }, {1}));
  const sim::Deadlock deadlock = run.trace.deadlock.value_or(sim::Deadlock{});
  const auto& [waiting, absent] = deadlock;
  const auto& [state, ranks] = absent.at(0);
  EXPECT(state == "died" && ranks == std::vector{1} && waiting.at(0).ranks == std::vector{0, 2});
  const sim::Party& party = deadlock.absent.at(0);
  EXPECT(party.state == "died" && deadlock.waiting.size() == 1 && !to_string(deadlock).empty());

  const auto vote = [](const Group& group) { return group.any(true); };
  const auto stalled = sim::run_threads(2, vote, sim::Options{{{Kind::stall, 0}}});
  EXPECT(raises<TransportError>(ErrorCode::rank_absent, [&] { stalled.outcomes[1].value(); }, {0}));

  const auto flip = [](std::vector<std::byte>& bytes) { bytes[0] = ~bytes[0]; };
  const sim::Fault damage{Kind::damage, 1, 0, {0}, flip};
  const auto damaged = sim::run_threads(3, vote, {{damage}});
  EXPECT(raises<TransportError>(ErrorCode::corrupt_message, [&] { damaged.outcomes[0].value(); },
                                {1}));
  EXPECT(damaged.outcomes[2].value());
  EXPECT(sim::run_threads(2, vote).results() == std::vector{true, true});
  BOOST_CHECK_THROW(simulate(2,
                             [](const Group& group) {
                               group.any(Ints(1).at(static_cast<std::size_t>(group.rank())) == 0);
                             }),
                    std::out_of_range);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace released
