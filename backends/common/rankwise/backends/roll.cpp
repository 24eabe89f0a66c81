#include "rankwise/backends/roll.hpp"

#include <algorithm>
#include <span>
#include <thread>
#include <utility>

#include "rankwise/backends/fields.hpp"
#include "rankwise/backends/polling.hpp"
#include "rankwise/base/text.hpp"

namespace rankwise::detail {
namespace {

using namespace std::chrono_literals;

// Reading a key that is not there would block. Halving finds a few such keys in a few requests.
void read_keys(Store& store, std::span<const std::string> keys, Marks& marks) {
  if (const std::vector all(keys.begin(), keys.end()); store.has_all(all)) {
    for (std::string& mark : store.get(all)) marks.push_back(std::move(mark));
  } else if (keys.size() == 1) {
    marks.emplace_back();
  } else {
    read_keys(store, keys.first(keys.size() / 2), marks);
    read_keys(store, keys.subspan(keys.size() / 2), marks);
  }
}

// The turn, and then two lines for each run of equal marks: its length and its mark.
std::string write_roll(const std::string& turn, const Marks& marks) {
  std::string text = turn;
  for (auto run = marks.begin(); run != marks.end();) {
    const auto end = std::find_if(run, marks.end(), [&](const auto& mark) { return mark != *run; });
    text += concat("\n", end - run, "\n", *run);
    run = end;
  }
  return text;
}

Marks read_roll(const std::string& text) {
  const std::vector<std::string> lines = fields_of(text, '\n');
  Marks marks;
  for (std::size_t line = 1; line + 1 < lines.size(); line += 2)
    marks.insert(marks.end(), std::stoul(lines[line]), lines[line + 1]);
  return marks;
}

}  // namespace

std::string Roll::mark_key(const std::string& prefix, int rank) {
  return concat(prefix, "/mark/", rank);
}

std::vector<std::string> Roll::mark_keys() const {
  std::vector<std::string> keys;
  keys.reserve(static_cast<std::size_t>(size_));
  for (int rank = 0; rank < size_; ++rank) keys.push_back(mark_key(prefix_, rank));
  return keys;
}

std::vector<std::string> Roll::keys() const {
  std::vector<std::string> keys = mark_keys();
  keys.insert(keys.end(), {turn_key(), published_key()});
  return keys;
}

Marks Roll::read(Store& store) const {
  Marks marks;
  read_keys(store, mark_keys(), marks);
  return marks;
}

void Roll::begin(Store& store, int rank) {
  rank_ = rank;
  turn_ = store.peek(turn_key());
  published_ = store.peek(published_key());
}

bool Roll::take_turn(Store& store) {
  const std::string mine = concat(rank_, " at ", Clock::now().time_since_epoch().count());
  turn_ = store.replace(turn_key(), turn_, mine);
  return turn_ == mine;
}

std::optional<Marks> Roll::look(Store& store) {
  if (take_turn(store)) {
    Marks marks = read(store);
    published_ = write_roll(turn_, marks);
    store.set(published_key(), published_);
    return marks;
  }
  // Ranks that failed together look together, so the one whose turn it is may need a moment.
  std::string text;
  for (const auto pause : {0ms, 5ms, 15ms, 40ms}) {
    std::this_thread::sleep_for(pause);
    text = store.peek(published_key());
    if (text.starts_with(turn_)) break;
  }
  if (std::exchange(published_, text) == text) return std::nullopt;
  Marks marks = read_roll(text);
  if (std::ssize(marks) != size_) return std::nullopt;  // Rank 0 has removed the keys.
  return marks;
}

}  // namespace rankwise::detail
