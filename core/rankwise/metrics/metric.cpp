#include "rankwise/metrics/metric.hpp"

namespace rankwise::detail {

MetricState& Metric::state_of(std::string_view key) {
  const auto found = by_key_.lower_bound(key);
  if (found != by_key_.end() && found->first == key) return found->second;
  return by_key_.emplace_hint(found, key, verb_)->second;
}

void Metric::add(const VerbCall& call) {
  if (!verb_.keyed) {
    whole_.add(call);
    return;
  }
  // A key without elements would come and go with the way that rows are batched.
  if (call.values().size() == 0) return;
  const auto add_to_its_key = [this](const VerbCall& one) { state_of(one.key()).add(one); };
  if (call.keys()->shape().empty()) {
    add_to_its_key(call);
    return;
  }
  for (std::int64_t row = 0; row < call.keys()->size(); ++row) call.use_row(row, add_to_its_key);
}

void Metric::clear() {
  whole_.clear();
  by_key_.clear();
}

void Metric::write(Writer& out) const {
  if (!verb_.keyed) {
    whole_.write(out);
    return;
  }
  out.varint(by_key_.size());
  for (const auto& [key, state] : by_key_) {
    out.text(key);
    out.section([&] { state.write(out); });
  }
}

void Metric::merge(const Metric& other) {
  if (!verb_.keyed) whole_.merge(other.whole_);
  for (const auto& [key, state] : other.by_key_) state_of(key).merge(state);
}

void Metric::merge_by_key(const Reader& in) {
  read_by_key(in, [this](std::string_view key, const Reader& state) { merge(key, state); });
}

const MetricState& Metric::whole() {
  if (!verb_.keyed) return whole_;
  whole_.clear();
  for (const auto& [key, state] : by_key_) whole_.merge(state);
  return whole_;
}

}  // namespace rankwise::detail
