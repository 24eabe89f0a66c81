#pragma once

#include <algorithm>
#include <chrono>
#include <memory>
#include <vector>

#include "rankwise/data/view.hpp"

namespace rankwise::test {

/// Finishes its copies in order, and only when told to or waited for. Until then they hold zeros.
class Device {
 public:
  template <class T>
  View send(std::vector<T> values) {
    const auto copy = std::make_shared<Copy<T>>(*this, std::move(values));
    return View::arriving(copy->host.data(), View(T{}).dtype(), {std::ssize(copy->host)}, copy);
  }
  void catch_up() { finished_ = started_; }

  bool stuck = false;
  /// How many waits it lets pass before it delivers.
  int late_by = 0;
  int waits = 0;
  int copies_held = 0;
  std::chrono::milliseconds last_timeout{};

 private:
  template <class T>
  struct Copy final : Transfer {
    Copy(Device& from, std::vector<T> sent)
        : device(from), number(++from.started_), values(std::move(sent)), host(values.size()) {
      ++device.copies_held;
    }
    ~Copy() override { --device.copies_held; }

    bool ready() override {
      if (device.finished_ < number) return false;
      std::ranges::copy(values, host.begin());
      return true;
    }
    bool wait(std::chrono::milliseconds timeout) override {
      ++device.waits;
      device.last_timeout = timeout;
      if (!device.stuck && device.waits > device.late_by)
        device.finished_ = std::max(device.finished_, number);
      return ready();
    }

    Device& device;
    int number;
    std::vector<T> values;
    std::vector<T> host;
  };

  int started_ = 0;
  int finished_ = 0;
};

}  // namespace rankwise::test
