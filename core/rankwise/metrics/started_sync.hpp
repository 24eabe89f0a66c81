#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "rankwise/metrics/books.hpp"
#include "rankwise/metrics/metrics.hpp"
#include "rankwise/protocol/started_call.hpp"

namespace rankwise::detail {

/// The sync of a sealed window. It owns all that it uses, so it can outlive its Metrics.
class StartedSync final : public StartedCall {
 public:
  StartedSync(std::shared_ptr<Books> books, const SyncOptions& options, std::string derived);

  /// Once it is done without an error.
  const Report& report() const { return report_; }

 private:
  friend class StartedSyncs;

  Task<> attempt(std::shared_ptr<Channel> channel) override;
  void wrap_up() override;

  std::shared_ptr<Books> books_;
  std::string label_;
  std::optional<std::int64_t> step_;
  bool reset_;
  std::string derived_;
  /// In the end it is empty, or has been given back.
  std::unique_ptr<Window> window_;
  Report report_;
};

/// The started syncs of one Metrics, as the thread that records sees them.
class StartedSyncs {
 public:
  /// Seals `window`, and puts an empty one in its place.
  std::shared_ptr<const StartedSync> start(const Group& group, const std::shared_ptr<Books>& books,
                                           std::unique_ptr<Window>& window,
                                           const SyncOptions& options, std::string derived);

  bool empty() const { return syncs_.empty(); }
  const StartedSync& last() const { return *syncs_.back().sync; }
  /// The names of `window` and of all that may yet be given back to it, so that they will merge.
  MetricTable& names() { return names_; }
  /// Once none is left, `window` gets what was given back.
  void forget_done(Books& books, Window& window);

 private:
  struct Sealed {
    std::shared_ptr<StartedSync> sync;
    /// Of its window, which is the sync's to change.
    Writer headings;
    /// Freeing them calls the device's runtime, which is left to the thread that made them.
    std::vector<View> arriving;
  };

  void add_names(const MetricTable& table);

  std::list<Sealed> syncs_;
  MetricTable names_;
  /// An emptied window, whose memory the next one reuses.
  std::unique_ptr<Window> spare_;
};

}  // namespace rankwise::detail
