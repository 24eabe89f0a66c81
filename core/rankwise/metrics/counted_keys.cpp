#include "rankwise/metrics/counted_keys.hpp"

#include <vector>

#include "rankwise/base/error.hpp"
#include "rankwise/base/text.hpp"

namespace rankwise::detail {

std::optional<std::string> CountedKeys::first_shared(const TaskKeys& other) const {
  std::optional<std::string> key = keys_.first_shared(other);
  return key || !last_were_reset_ ? key : last_.first_shared(other);
}

TaskKeys CountedKeys::of_snapshot() const {
  TaskKeys all = keys_;
  all.add(last_);
  return all;
}

void CountedKeys::add(const TaskKeys& keys) {
  if (keys.empty()) return;
  keys_.add(keys);
  Writer history;
  history.varint(digest_);
  keys.write(history);
  digest_ = checksum(history.bytes()) | 1U;
}

void CountedKeys::start_sync() {
  if (std::exchange(last_were_reset_, false)) add(std::exchange(last_, {}));
}

void CountedKeys::write(Writer& out, const TaskKeys& window, bool in_full) const {
  out.varint(digest_);
  if (in_full) keys_.write(out);
  window.write(out);
}

bool CountedKeys::agree(Inbox& messages, std::size_t ranks, bool in_full) {
  bool same = digest_ == 0 || messages.size() == ranks;
  TaskKeys all;
  for (Reader& in : messages) {
    if (in.varint() != digest_) same = false;
    if (in_full) all.add(TaskKeys::read(in));
  }
  if (!in_full) return same;
  digest_ = 0;
  add(all);
  return true;
}

TaskKeys CountedKeys::of_windows(Inbox& messages) const {
  std::vector<TaskKeys> windows;
  TaskKeys all;
  std::optional<std::string> twice;
  for (Reader& in : messages) {
    const TaskKeys& window = windows.emplace_back(TaskKeys::read(in));
    in.require_end();
    if (!twice) twice = keys_.first_shared(window);
    if (!twice) twice = all.first_shared(window);
    all.add(window);
  }
  if (!twice) return all;
  std::vector<int> ranks;
  for (std::size_t source = 0; source < windows.size(); ++source) {
    if (windows[source].contains(*twice)) ranks.push_back(messages[source].sender());
  }
  const bool was_counted = keys_.contains(*twice);
  throw AgreedError(
      ErrorCode::repeated_id,
      concat("The key ", quote(*twice), " was absorbed on ", list_ranks(ranks),
             was_counted ? ", but another rank has loaded or reported it" : "",
             ", so its task would count twice. Call discard() there",
             was_counted ? "" : " on all but one",
             ", which drops the whole window, and then record and absorb the rest of it again. "
             "Give different tasks different keys on all ranks, and send every try of a task to "
             "the same rank."),
      ranks);
}

void CountedKeys::end_sync(TaskKeys of_windows, bool reset) {
  last_ = std::move(of_windows);
  last_were_reset_ = reset;
}

}  // namespace rankwise::detail
