#include "rankwise/data/backlog.hpp"

#include <algorithm>

#include "rankwise/data/elements.hpp"

namespace rankwise::detail {
namespace {

// An entry's own weight, so that a backlog of scalars is bounded too.
constexpr std::size_t bytes_per_input = 512;

std::size_t weight_of(Backlog::Inputs inputs) {
  std::size_t bytes = 0;
  for (const View* input : inputs)
    bytes += bytes_per_input + (input != nullptr ? static_cast<std::size_t>(byte_size(*input)) : 0);
  return bytes;
}

// A transfer is a snapshot already. Host memory is the caller's again once the recording returns.
View snapshot(const View& view) {
  if (view.transfer() != nullptr) return view;
  const auto copy = std::make_shared<Bytes>(static_cast<std::size_t>(byte_size(view)));
  view.copy_to(copy->data());
  return View(copy->data(), view.dtype(), view.shape(), row_major_strides(view.shape()), copy);
}

}  // namespace

bool Backlog::Entry::ready() const {
  return std::ranges::all_of(inputs, [](const std::optional<View>& input) {
    return !input || input->transfer() == nullptr || input->transfer()->ready();
  });
}

void Backlog::fold_for(Inputs inputs) {
  fold_arrived();
  if (!entries_.empty() && bytes_ + weight_of(inputs) > byte_limit_) drain();
}

void Backlog::defer(std::string_view name, Inputs inputs,
                    std::function<void(std::string_view, Inputs)> fold) {
  Entry entry{std::string(name), {}, std::move(fold), weight_of(inputs)};
  for (const View* input : inputs) {
    entry.inputs.push_back(input != nullptr ? std::optional(snapshot(*input)) : std::nullopt);
  }
  entries_.push_back(std::move(entry));
  bytes_ += entries_.back().bytes;
}

void Backlog::fold_first() {
  const Entry entry = std::move(entries_.front());
  entries_.pop_front();
  bytes_ -= entry.bytes;
  std::vector<const View*> inputs;
  inputs.reserve(entry.inputs.size());
  for (const std::optional<View>& input : entry.inputs) inputs.push_back(input ? &*input : nullptr);
  entry.fold(entry.name, inputs);
}

void Backlog::fold_arrived() {
  while (!entries_.empty() && entries_.front().ready()) fold_first();
}

void Backlog::pass_on() {
  while (!entries_.empty()) fold_first();
}

std::vector<View> Backlog::arriving() const {
  std::vector<View> views;
  for (const Entry& entry : entries_) {
    for (const std::optional<View>& input : entry.inputs) {
      if (input && input->transfer() != nullptr) views.push_back(*input);
    }
  }
  return views;
}

bool Backlog::try_drain(std::chrono::milliseconds timeout) {
  // A device finishes copies in order, so after one wait for the newest the others are ready.
  bool in_time = true;
  for (auto entry = entries_.rbegin(); in_time && entry != entries_.rend(); ++entry) {
    if (entry->ready()) continue;
    std::vector<Transfer*> transfers;
    for (const std::optional<View>& input : entry->inputs) {
      if (input && input->transfer() != nullptr) transfers.push_back(input->transfer());
    }
    in_time = std::ranges::all_of(transfers.rbegin(), transfers.rend(), [&](Transfer* transfer) {
      return transfer->ready() || transfer->wait(timeout);
    });
  }
  fold_arrived();
  return in_time;
}

void Backlog::drain() {
  if (!try_drain()) raise_device_timeout(timeout_);
}

void Backlog::discard(std::string_view name) {
  std::erase_if(entries_, [&](const Entry& entry) {
    // Entries without a name are no metric's or field's.
    const bool named = !name.empty() && entry.name == name;
    if (named) bytes_ -= entry.bytes;
    return named;
  });
}

void Backlog::discard() {
  entries_.clear();
  bytes_ = 0;
}

}  // namespace rankwise::detail
