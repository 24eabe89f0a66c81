// Runs a lesson's program on the simulator, and notes what each rank does for the timeline.
#pragma once

#include <cstdint>
#include <exception>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "rankwise/sim.hpp"
#include "rankwise/sim/raw.hpp"

#include "stage/timeline.hpp"

namespace lessons {

using rankwise::Task;

/// A rank that stops as it is about to start a step, or at once if it has none.
struct Mishap {
  enum class Kind : std::uint8_t { stall, kill };

  Kind kind;
  int rank;
  int step;
  /// How many collectives the program makes before that step.
  int collectives_before;
};

struct Staging {
  int world_size;
  std::optional<Mishap> mishap{};
  /// The ranks and steps that the timeline keeps, ascending. Empty means all.
  std::vector<int> shown_ranks{};
  std::vector<int> shown_steps{};
  /// Without a timeline a run is much cheaper.
  bool timed = true;
};

/// What a lesson's program gets: one rank's groups, and a pen for its lane of the timeline.
class Rank {
 public:
  /// `arrivals` is shared by all ranks: the tick at which the last one entered each collective.
  Rank(const rankwise::Group& group, const Staging& staging, std::vector<int>& arrivals)
      : group_(group), raw_(group), staging_(staging), arrivals_(arrivals), lane_{group.rank()} {}

  int rank() const { return group_.rank(); }
  int world_size() const { return group_.size(); }
  const rankwise::Group& group() const { return group_; }

  /// Starts a step, and spends some time on it.
  void work(int step, std::string_view noun = "batch");
  /// What this rank has to show for its run.
  void report(std::string result) { lane_.last_words = std::move(result); }

  /// Awaits a collective call, and notes the wait.
  template <class T>
  Task<T> call(std::string label, Task<T> collective) {
    enter(std::move(label));
    try {
      if constexpr (std::is_void_v<T>) {
        co_await collective;
        leave();
      } else {
        T result = co_await collective;
        leave();
        co_return result;
      }
    } catch (const rankwise::AgreedError&) {
      leave();
      throw;
    }
  }

  /// The trainer's own, unchecked collectives. The label is for the reader: no rank sees it.
  template <class T>
  Task<std::vector<T>> all_gather(const std::vector<T>& mine) {
    if (mine.empty()) return raw_.all_gather<T>(mine);
    return call("all_gather", raw_.all_gather<T>(mine));
  }
  template <class T>
  Task<> all_reduce(std::span<T> values, std::string_view label = "all_reduce") {
    return call(std::string(label), raw_.all_reduce(values));
  }
  Task<> all_reduce_gradients() { return all_reduce(std::span(&gradient_, 1), "gradients"); }

  int now() const { return lane_.end(); }
  /// The lane, once the program has returned or thrown. Waits that never end stop at `deadline`.
  Lane finish(const std::exception_ptr& error, int deadline);

 private:
  void enter(std::string label);
  void leave();
  void pass(Span::Kind kind, int until, std::string label);

  rankwise::Group group_;
  rankwise::detail::RawGroup raw_;
  const Staging& staging_;
  std::vector<int>& arrivals_;
  Lane lane_;
  std::optional<std::string> inside_;  // The collective that it has entered and not left.
  std::size_t collectives_ = 0;
  bool folded_ = false;
  bool struck_ = false;
  float gradient_ = 0;
};

struct Performance {
  Timeline timeline;
  /// The worst way in which a rank ended, and its words. It is `done` only if all ranks are, or if
  /// those that stopped were never missed and rank 0, which prints, is not among them.
  Ending ending = Ending::done;
  std::string complaint{};
  /// Who raised an error that rankwise had no part in, and which. Empty if no rank did.
  std::string raised{};
  /// Whether every rank ended in that way.
  bool unanimous = true;
  std::size_t collectives = 0;
  /// What each rank received, over all collectives.
  std::size_t bytes = 0;
};

using Program = std::function<Task<>(Rank&)>;

Performance perform(const Staging& staging, const Program& program);

}  // namespace lessons
