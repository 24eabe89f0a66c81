#include "rankwise/metrics/started_sync.hpp"

#include "rankwise/metrics/derivations.hpp"
#include "rankwise/protocol/channel.hpp"

namespace rankwise {
namespace detail {
namespace {

Task<Report> outcome_of(Group group, std::shared_ptr<const StartedSync> sync,
                        std::shared_ptr<const Derivations> derived) {
  Channel& channel = *channel_of(group);
  Task<> catching_up = channel.catch_up(sync.get());
  co_await catching_up;
  try {
    if (sync->error()) std::rethrow_exception(sync->error());
  } catch (const AgreedError& error) {
    channel.note_shared(identify(error));
    throw;
  }
  Report report = sync->report();
  derived->add_alone(group, report);
  co_return report;
}

}  // namespace

StartedSync::StartedSync(std::shared_ptr<Books> books, const SyncOptions& options,
                         std::string derived)
    : books_(std::move(books)),
      label_(options.label),
      step_(options.step),
      reset_(options.reset),
      derived_(std::move(derived)) {
  check_label(label_);
}

Task<> StartedSync::attempt(std::shared_ptr<Channel> channel) {
  Task<Report> sharing = books_->share(
      std::move(channel), *window_, Books::sync_request(label_, step_, reset_, derived_), reset_);
  report_ = co_await sharing;
}

void StartedSync::wrap_up() {
  if (error() || !reset_) books_->given_back = std::move(window_);
  books_.reset();
}

std::shared_ptr<const StartedSync> StartedSyncs::start(const Group& group,
                                                       const std::shared_ptr<Books>& books,
                                                       std::unique_ptr<Window>& window,
                                                       const SyncOptions& options,
                                                       std::string derived) {
  Sealed sealed{std::make_shared<StartedSync>(books, options, std::move(derived)),
                {},
                window->backlog.arriving()};
  window->table.for_each(
      [&](const Heading& heading, const Metric& /*metric*/) { heading.write(sealed.headings); });
  if (syncs_.empty()) {
    names_.clear();
    add_names(window->table);
    if (books->unreported) add_names(*books->unreported);
  }
  if (!spare_) spare_ = std::make_unique<Window>(group, window->shard);
  sealed.sync->window_ = std::move(window);
  try {
    channel_of(group)->start(sealed.sync);
  } catch (...) {
    window = std::move(sealed.sync->window_);
    throw;
  }
  window = std::move(spare_);
  return syncs_.emplace_back(std::move(sealed)).sync;
}

void StartedSyncs::forget_done(Books& books, Window& window) {
  bool frees_names = false;
  for (; !syncs_.empty() && syncs_.front().sync->done(); syncs_.pop_front()) {
    // The names of a window that was given back stay taken until a later sync has reset it.
    std::unique_ptr<Window>& emptied = syncs_.front().sync->window_;
    frees_names = emptied != nullptr;
    if (emptied) spare_ = std::move(emptied);
  }
  if (syncs_.empty()) {
    if (books.given_back) window.take_over(std::move(books.given_back));
  } else if (frees_names) {
    names_.clear();
    Verb verb{};
    for (const Sealed& sealed : syncs_) {
      for (Reader in(sealed.headings.bytes(), Reader::from_snapshot); !in.rest().empty();)
        names_.open(Heading::read(in, in.text(), verb));
    }
    add_names(window.table);
  }
}

void StartedSyncs::add_names(const MetricTable& table) {
  table.for_each(
      [this](const Heading& heading, const Metric& /*metric*/) { names_.open(heading); });
}

}  // namespace detail

const detail::StartedSync& detail::sync_of(const PendingReport& pending) {
  if (!pending.sync_) raise_moved_from("PendingReport");
  return *pending.sync_;
}

bool PendingReport::done() const { return detail::sync_of(*this).done(); }

Task<Report> PendingReport::async_result() const {
  if (!sync_) detail::raise_moved_from("PendingReport");
  return detail::outcome_of(group_, sync_, derived_);
}

Report PendingReport::result() const { return detail::run_blocking(async_result()); }

}  // namespace rankwise
