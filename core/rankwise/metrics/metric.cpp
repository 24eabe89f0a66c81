#include "rankwise/metrics/metric.hpp"

#include "rankwise/metrics/key_groups.hpp"

namespace rankwise::detail {

ShapedState* Metric::state_of(std::string_view key) {
  const auto found = by_key_.lower_bound(key);
  if (found != by_key_.end() && found->first == key) return &found->second;
  if (by_key_.size() >= verb_->most_keys()) note_too_many_keys();
  return has_too_many_keys_ ? nullptr : &by_key_.emplace_hint(found, key, *verb_)->second;
}

void Metric::note_too_many_keys() {
  clear();
  has_too_many_keys_ = true;
}

void Metric::add(const VerbCall& call) {
  if (!verb_->keyed) {
    whole_.add(call);
    return;
  }
  // A key without elements would come and go with the way that rows are batched.
  if (call.values().size() == 0) return;
  if (call.keys()->shape().size() + verb_->shape.size() <= call.values().shape().size()) {
    split_by_key(call, [this](const VerbCall& one) {
      if (ShapedState* const state = state_of(one.key())) state->add(one);
    });
    return;
  }
  // The keys differ between entries, and sorting by them would mix the entries.
  split_by_entry(call, [this](std::size_t entry, const VerbCall& of_entry) {
    split_by_key(of_entry, [&](const VerbCall& one) {
      if (ShapedState* const state = state_of(one.key())) state->entry(*verb_, entry).add(one);
    });
  });
}

void Metric::clear() {
  whole_.clear();
  by_key_.clear();
  has_too_many_keys_ = false;
}

void Metric::write(Writer& out) const {
  if (!verb_->keyed) {
    whole_.write(*verb_, out);
    return;
  }
  out.varint(by_key_.size());
  if (has_too_many_keys_) out.flag(true);
  for (const auto& [key, state] : by_key_) {
    out.text(key);
    out.section([&] { state.write(*verb_, out); });
  }
}

void Metric::merge(const Metric& other) {
  if (!verb_->keyed) whole_.merge(*verb_, other.whole_);
  if (other.has_too_many_keys_) note_too_many_keys();
  for (const auto& [key, theirs] : other.by_key_) {
    if (ShapedState* const mine = state_of(key)) mine->merge(*verb_, theirs);
  }
}

void Metric::merge(std::string_view key, Reader state) {
  if (ShapedState* const mine = state_of(key)) mine->merge(*verb_, state);
}

void Metric::merge_split(Reader& in) {
  if (!verb_->keyed) {
    whole_.merge(*verb_, in);
    return;
  }
  const auto add_key = [this](std::string_view key, const Reader& state) { merge(key, state); };
  if (read_by_key(in, add_key)) note_too_many_keys();
}

const ShapedState& Metric::over_keys() {
  if (!verb_->keyed) return whole_;
  whole_.clear();
  for (const auto& [key, state] : by_key_) whole_.merge(*verb_, state);
  return whole_;
}

}  // namespace rankwise::detail
