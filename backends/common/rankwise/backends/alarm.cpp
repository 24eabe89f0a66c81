#include "rankwise/backends/alarm.hpp"

#include <algorithm>

namespace rankwise::detail {
namespace {

using namespace std::chrono_literals;

// A rank that failed in a later exchange has ended this one, which may yet end here too.
constexpr auto time_to_catch_up = 1s;

}  // namespace

// All ranks together look a thousand times a second at most, unless they are more than that.
Alarm::Alarm(const std::string& prefix, int size)
    : key_(prefix + "/alarm"), pause_(std::min(size, 1000)) {}

std::chrono::milliseconds Alarm::time_to_spread() const {
  return pause_ + time_to_catch_up + 5 * tick;
}

void Alarm::raise(StoreThread& store, std::uint64_t exchange) const {
  store.post([key = key_, exchange](Store& at) { at.set(key, std::to_string(exchange)); });
}

bool Alarm::ends_wait(StoreThread& store, std::uint64_t exchange) {
  const Clock::time_point now = Clock::now();
  if (const std::uint64_t failed_in = news_->failed_in; failed_in != 0)
    return failed_in <= exchange || now >= last_look_ + time_to_catch_up;
  // c10d prints a warning for each request to a store that is lost.
  if (now < last_look_ + pause_ || news_->store_is_lost || !store.idle()) return false;
  last_look_ = now;
  store.post([key = key_, news = news_](Store& at) {
    try {
      if (const std::string text = at.peek(key); !text.empty()) news->failed_in = std::stoull(text);
    } catch (const std::exception&) {
      news->store_is_lost = true;
    }
  });
  return false;
}

}  // namespace rankwise::detail
