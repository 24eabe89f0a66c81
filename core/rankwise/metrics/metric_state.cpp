#include "rankwise/metrics/metric_state.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include "rankwise/data/blocks.hpp"
#include "rankwise/statistics/row_statistic.hpp"

namespace rankwise::detail {
namespace {

constexpr std::int64_t block_size = 64;
constexpr std::int64_t largest_count = std::numeric_limits<std::int64_t>::max();

// The bits of a state's first number.
constexpr int has_bad_weight = 1;
constexpr int has_bad_label = 8;

// Reads an operand, if it was given, a block at a time and spread over the values' shape.
class TermBlocks {
 public:
  TermBlocks(const View* view, const Shape& shape) {
    if (view != nullptr) source_.emplace(*view, shape);
  }

  void read(std::size_t size) {
    if (source_) source_->reader.read(std::span(source_->terms).first(size));
  }
  const Term* at(std::size_t index) const { return source_ ? &source_->terms[index] : nullptr; }
  void move(std::size_t from, std::size_t to) {
    if (source_) source_->terms[to] = source_->terms[from];
  }
  std::span<const Term> first(std::size_t size) const { return {at(0), source_ ? size : 0}; }

 private:
  struct Source {
    Source(const View& view, const Shape& shape) : reader(view, shape) {}
    TermReader reader;
    std::array<Term, block_size> terms;
  };
  std::optional<Source> source_;
};

// Calls use() with the same call, on these blocks alone.
void use_as_call(const Blocks& blocks, VerbCall call, const auto& use) {
  const Shape line{static_cast<std::int64_t>(blocks.values.size)};
  const auto view = [&line](const void* data, DType dtype) {
    return data != nullptr ? std::optional(View(data, dtype, line)) : std::nullopt;
  };
  const std::array views{view(blocks.values.elements, blocks.values.dtype),
                         view(blocks.partners.elements, blocks.partners.dtype),
                         view(blocks.values.mask, DType::boolean),
                         view(blocks.weights.elements, blocks.weights.dtype)};
  const auto given = [&views](std::size_t i) { return views[i] ? &*views[i] : nullptr; };
  call.inputs = {given(0), given(1), given(2), given(3)};
  use(call);
}

bool takes_blocks(Needs needs) { return needs == Needs::a_summary || needs == Needs::sample_ids; }

Shape without_last(const Shape& shape) { return Shape(std::span(shape.begin(), shape.end() - 1)); }

bool row_has_nan(const View& row) {
  if (!is_floating(row.dtype())) return false;
  // A block that has a range has no NaN.
  std::int64_t left = row.size();
  for (BlockReader blocks(&row, row.shape()); !only_sums_are_fast && left > 0;) {
    const std::int64_t size = std::min<std::int64_t>(left, largest_block);
    if (!range_of_block(blocks.next(static_cast<std::size_t>(size)))) break;
    left -= size;
  }
  if (left == 0) return false;
  TermReader terms(row);
  for (left = row.size(); left > 0; --left) {
    if (terms.next().is_nan()) return true;
  }
  return false;
}

// The least, so that the order of arrival cannot show in an error.
void note(std::optional<Term>& least, const Term& refused) {
  if (!least || std::is_lt(sort_order(refused, *least))) least = refused;
}

// Only a forged state comes near the limit.
std::int64_t add_counts(std::int64_t left, std::int64_t right) {
  return left + std::min(right, largest_count - left);
}

}  // namespace

void MetricState::add(const VerbCall& call) {
  if (call.sample != nullptr) statistic_->start_sample(*call.sample);
  const std::int64_t count_before = count_;
  const Needs needs = facts_of(kind_).needs;
  if (call.step) statistic_->enter(*call.step);
  if (call.has_partial_sums) {
    add_partial_sums(call.values());
  } else if (needs == Needs::whole_rows) {
    add_by_rows(call);
  } else if (takes_blocks(needs) && chosen_path() != Path::scalar) {
    add_by_blocks(call);
  } else {
    add_by_terms(call);
  }
  const bool floats = is_floating(call.values().dtype());
  input_ = std::max(input_, floats ? Input::empty_floats : Input::empty_integers);
  if (count_ > count_before) input_ = std::max(input_, floats ? Input::floats : Input::integers);
}

void MetricState::add_by_blocks(const VerbCall& call) {
  const View& array = call.values();
  BlockReader values(&array, array.shape());
  BlockReader partners(call.partners(), array.shape());
  BlockReader mask(call.mask(), array.shape());
  BlockReader weights(call.weight(), array.shape());
  std::array<Cuts, 2> cuts;
  for (std::int64_t left = array.size(); left > 0; left -= std::int64_t{largest_block}) {
    const auto size = static_cast<std::size_t>(std::min<std::int64_t>(left, largest_block));
    const std::uint8_t* const kept = mask.next_as_mask(size);
    const Blocks blocks{values.next(size, kept), partners.next(size, kept),
                        weights.next(size, kept), call.ignored_label, cuts};
    if (const std::int64_t count = statistic_->add_whole(blocks); count != declined) {
      count_ += count;
    } else if (std::cmp_equal(size, array.size())) {
      add_by_terms(call);
    } else {
      use_as_call(blocks, call, [this](const VerbCall& piece) { add_by_terms(piece); });
    }
  }
}

void MetricState::add_by_rows(const VerbCall& call) {
  const View& array = call.values();
  const Shape samples = without_last(array.shape());
  const View firsts(array.data(), array.dtype(), samples, without_last(array.strides()));
  Cursor starts(firsts, samples);
  TermBlocks labels(call.partners(), samples);
  TermBlocks mask(call.mask(), samples);
  TermBlocks weights(call.weight(), samples);

  for (std::int64_t left = firsts.size(); left > 0; --left) {
    for (TermBlocks* operand : {&labels, &mask, &weights}) operand->read(1);
    const View row(starts.next(1).data, array.dtype(), {array.shape()[samples.size()]},
                   {array.strides()[samples.size()]});
    if (mask.at(0) != nullptr && mask.at(0)->is_zero()) continue;
    const Term stand_in = call.nan == Nan::skip && row_has_nan(row) ? term_nan : Term{};
    if (!admits(call, stand_in, labels.at(0), weights.at(0))) continue;
    static_cast<RowStatistic&>(*statistic_).add_row({row, labels.at(0), weights.at(0)});
    ++count_;
  }
}

void MetricState::add_partial_sums(const View& sums) {
  std::vector<Term> terms(static_cast<std::size_t>(sums.size()));
  TermReader(sums, sums.shape()).read(terms);
  const std::int64_t count = to_int64(terms.front()).value_or(0);
  if (count > 0) hand_over({count, std::span(terms).subspan(1)});
}

void MetricState::hand_over(const Elements& elements) {
  statistic_->add(elements);
  count_ += elements.count;
}

void MetricState::add_by_terms(const VerbCall& call) {
  const View& array = call.values();
  TermBlocks values(&array, array.shape());
  TermBlocks partners(call.partners(), array.shape());
  TermBlocks mask(call.mask(), array.shape());
  TermBlocks weights(call.weight(), array.shape());
  std::array<std::int64_t, block_size> positions{};
  const bool admits_all =
      call.nan == Nan::propagate && call.partners() == nullptr && call.weight() == nullptr;

  for (std::int64_t start = 0; start < array.size(); start += block_size) {
    const auto size = static_cast<std::size_t>(std::min(array.size() - start, block_size));
    for (TermBlocks* operand : {&values, &partners, &mask, &weights}) operand->read(size);

    std::size_t used = 0;
    for (std::size_t i = 0; i < size; ++i) {
      if (mask.at(i) != nullptr && mask.at(i)->is_zero()) continue;
      if (!admits_all && !admits(call, *values.at(i), partners.at(i), weights.at(i))) continue;
      if (used < i) {
        for (TermBlocks* operand : {&values, &partners, &weights}) operand->move(i, used);
      }
      positions[used++] = start + static_cast<std::int64_t>(i);
    }
    hand_over({static_cast<std::int64_t>(used), values.first(used), partners.first(used),
               std::span(positions).first(used), weights.first(used)});
  }
}

bool MetricState::admits(const VerbCall& call, const Term& value, const Term* partner,
                         const Term* weight) {
  if (partner != nullptr && call.ignored_label && to_int64(*partner) == call.ignored_label)
    return false;
  if (weight != nullptr && weight->is_zero()) return false;
  if (weight != nullptr && (!weight->is_finite() || weight->negative)) {
    note(bad_weight_, *weight);
    return false;
  }
  if (call.nan == Nan::skip && (value.is_nan() || (partner != nullptr && partner->is_nan()))) {
    ++skipped_;
    return false;
  }
  const Term* const label =
      partner != nullptr ? statistic_->invalid_label(value, *partner) : nullptr;
  if (label != nullptr) note(bad_label_, *label);
  return label == nullptr;
}

void MetricState::clear() {
  input_ = Input::empty_integers;
  count_ = 0;
  skipped_ = 0;
  bad_weight_.reset();
  bad_label_.reset();
  statistic_->clear();
}

void MetricState::write(Writer& out) const {
  out.count((static_cast<int>(input_) * 2) + (bad_weight_ ? has_bad_weight : 0) +
            (bad_label_ ? has_bad_label : 0));
  if (bad_weight_) write_term(out, *bad_weight_);
  if (bad_label_) write_term(out, *bad_label_);
  out.count(count_);
  out.count(skipped_);
  statistic_->write(out);
}

void MetricState::merge(const MetricState& other) {
  input_ = std::max(input_, other.input_);
  if (other.bad_weight_) note(bad_weight_, *other.bad_weight_);
  if (other.bad_label_) note(bad_label_, *other.bad_label_);
  count_ = add_counts(count_, other.count_);
  skipped_ = add_counts(skipped_, other.skipped_);
  statistic_->merge(*other.statistic_);
}

void MetricState::merge(Reader& in) {
  const std::int64_t tag = in.count((2 * has_bad_label) - 1);
  input_ = std::max(input_, static_cast<Input>(tag % has_bad_label / 2));
  if ((tag & has_bad_weight) != 0) note(bad_weight_, read_term(in));
  if ((tag & has_bad_label) != 0) note(bad_label_, read_term(in));
  const std::int64_t count = in.count(largest_count - count_);
  count_ += count;
  skipped_ += in.count(largest_count - skipped_);
  statistic_->merge(in, count);
  in.require_end();
}

std::int64_t MetricState::count_in(Reader state) {
  const std::int64_t tag = state.count((2 * has_bad_label) - 1);
  if ((tag & has_bad_weight) != 0) read_term(state);
  if ((tag & has_bad_label) != 0) read_term(state);
  return state.count();
}

bool MetricState::has_integer_result() const {
  const ResultType type = facts_of(kind_).result_type;
  if (type != ResultType::like_input) return type == ResultType::int64;
  return input_ == Input::empty_integers || input_ == Input::integers;
}

}  // namespace rankwise::detail
