#include "rankwise/statistics/by_sample.hpp"

#include <map>

#include "rankwise/base/text.hpp"
#include "rankwise/statistics/bootstrap.hpp"

namespace rankwise::detail {
namespace {

class BySample final : public Statistic {
 public:
  BySample(MakeSample make, std::span<const double> parameters)
      : make_(make), parameters_(parameters) {}

  void start_sample(std::string_view id) override { current_id_ = id; }
  void add(const Elements& elements) override {
    if (elements.count > 0) open(current_id_, elements.count).add(elements);
  }
  std::int64_t add_whole(const Blocks& blocks) override {
    const std::int64_t count = open(current_id_, 0).add_whole(blocks);
    const auto sample = samples_.find(current_id_);
    if (count != declined) sample->second.count += static_cast<std::uint64_t>(count);
    if (sample->second.count == 0) samples_.erase(sample);
    return count;
  }
  void clear() override { samples_.clear(); }

  void write(Writer& out) const override {
    for (const auto& [id, sample] : samples_) {
      out.text(id);
      out.varint(sample.count);
      sample.state->write(out);
    }
  }
  void merge(const Statistic& other) override {
    for (const auto& [id, sample] : same_kind(this, other).samples_)
      open(id, static_cast<std::int64_t>(sample.count)).merge(*sample.state);
  }
  void merge(Reader& in, std::int64_t count) override {
    for (std::optional<std::string_view> previous; count > 0;) {
      const std::string_view id = text_of(in.blob());
      const std::int64_t elements = in.count(count);
      in.require(elements > 0, "a sample has no elements");
      in.require(!previous || *previous < id, "its samples are out of order");
      open(id, elements).merge(in, elements);
      previous = id;
      count -= elements;
    }
  }

  std::optional<SampleFault> fault(bool is_midway) const override {
    for (const auto& [id, sample] : samples_) {
      if (const std::optional<SampleFault> found = sample.state->fault(is_midway))
        return SampleFault{found->code, concat("sample ", quote(id), found->message)};
    }
    return std::nullopt;
  }

  std::optional<Term> value(std::int64_t /*count*/) const override {
    if (samples_.empty() || fault(/*is_midway=*/false)) return std::nullopt;
    WeightedSum all;
    for (const auto& [id, sample] : samples_) all.merge(sample.state->share());
    return all.mean();
  }

  Details details() const override {
    const std::optional<Interval> asked = Interval::in(parameters_);
    // All resamples of one sample are alike, which would look like certainty.
    if (!asked || samples_.size() < 2 || fault(/*is_midway=*/false)) return {};
    Bootstrap bootstrap(asked->seed, asked->resamples);
    for (const auto& [id, sample] : samples_) bootstrap.add(id, sample.state->share());
    const auto [low, high] = bootstrap.interval(asked->confidence);
    return {.named = {{"low", to_double(low)}, {"high", to_double(high)}}};
  }

 private:
  struct Sample {
    std::uint64_t count = 0;  // Unsigned, since forged states may overflow it.
    std::unique_ptr<SampleState> state;
  };

  // The state to add so many elements to.
  SampleState& open(std::string_view id, std::int64_t elements) {
    Sample& sample = samples_[std::string(id)];
    if (!sample.state) sample.state = make_(parameters_);
    sample.count += static_cast<std::uint64_t>(elements);
    return *sample.state;
  }

  MakeSample make_;
  std::span<const double> parameters_;
  std::string current_id_;
  std::map<std::string, Sample> samples_;
};

// A mean is over elements, so a sample weighs what its elements do.
class SampleOfMean final : public SampleState {
 public:
  void add(const Elements& elements) override { sum_.add(elements); }
  std::int64_t add_whole(const Blocks& blocks) override { return sum_.add_whole(blocks); }
  void write(Writer& out) const override { sum_.write(out); }
  void merge(const SampleState& other) override {
    sum_.merge(static_cast<const SampleOfMean&>(other).sum_);
  }
  void merge(Reader& in, std::int64_t count) override { sum_.merge(in, count); }
  WeightedSum share() const override { return sum_; }

 private:
  WeightedSum sum_;
};

std::unique_ptr<SampleState> make_sample_of_mean(std::span<const double> /*parameters*/) {
  return std::make_unique<SampleOfMean>();
}

constexpr std::array interval_alone{interval_parameter, seed_parameter, resamples_parameter};

}  // namespace

std::optional<Interval> Interval::in(std::span<const double> of_verb) {
  const std::span<const double> given = of_verb.last(parameters);
  const Term confidence = term_of_double(given[0]);
  if (confidence.is_zero()) return std::nullopt;
  return Interval{confidence, static_cast<std::uint64_t>(given[1]),
                  static_cast<std::size_t>(given[2])};
}

std::unique_ptr<Statistic> make_by_sample(MakeSample make, std::span<const double> parameters) {
  return std::make_unique<BySample>(make, parameters);
}

constexpr KindFacts mean_with_interval_facts{
    "a mean", ResultType::float64,
    [](std::span<const double> given) { return make_by_sample(make_sample_of_mean, given); },
    interval_alone, Needs::sample_ids};

}  // namespace rankwise::detail
