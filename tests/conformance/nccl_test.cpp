// Runs on the test double and, in ./dev test-gpu, on GPUs.
#include <list>
#include <mutex>

#include "rankwise/conformance.hpp"

#include "nccl/trainer.hpp"

namespace rankwise::conformance {
namespace {

// A real communicator is slow to make, so one serves case after case.
class Communicators {
 public:
  explicit Communicators(Group world) : world_(std::move(world)) {}

  std::size_t made() const { return made_; }

  std::optional<Group> connect(int size, GroupOptions options) {
    // A case with a short deadline is meant to miss it, which costs the communicator.
    if (options.timeout < std::chrono::seconds(10)) {
      const ncclUniqueId id = new_id();
      if (world_.rank() >= size) return std::nullopt;
      // The deadline covers making the communicator too, which is slow on a shared GPU.
      options.timeout = std::max(options.timeout, test::short_timeout);
      return from_nccl_id(id, world_.rank(), size, stream_, options);
    }
    Kept& kept = idle_one(size);
    if (kept.owner)
      kept.borrower = borrow_nccl(kept.owner->communicator, stream_, OnFailure::leave, options);
    return kept.borrower;
  }

 private:
  // The ranks from `size` on have neither.
  struct Kept {
    int size = 0;
    std::optional<test::Trainer> owner;
    std::optional<Group> borrower;

    bool in_use() const { return borrower && detail::channel_of(*borrower).use_count() > 1; }
    bool failed() const { return borrower && borrower->closed(); }
  };

  ncclUniqueId new_id() {
    ++made_;
    return share_nccl_id(world_);
  }

  Kept& idle_one(int size) {
    for (auto kept = kept_.begin(); kept != kept_.end(); ++kept) {
      if (kept->size != size || world_.any(kept->in_use())) continue;
      if (!world_.any(kept->failed())) return *kept;
      kept_.erase(kept);
      break;
    }
    const ncclUniqueId id = new_id();
    Kept& kept = kept_.emplace_back();
    kept.size = size;
    if (world_.rank() < size) kept.owner.emplace(id, world_.rank(), size, /*blocking=*/false);
    return kept;
  }

  Group world_;
  test::Stream stream_;
  std::list<Kept> kept_;
  std::size_t made_ = 0;
};

}  // namespace

BOOST_AUTO_TEST_SUITE(conformance_nccl)

BOOST_AUTO_TEST_CASE(nccl_passes_every_case) {
  std::vector<Case> cases = load_cases(RANKWISE_CONFORMANCE_CASES);
  // Under a sanitizer, the simulator has run them all, and this run is about the transport.
  if (RANKWISE_SAMPLED)
    std::erase_if(cases, [place = 0](const Case& /*each*/) mutable { return place++ % 8 != 0; });
  std::mutex boost_test;
  test::on_ranks(most_ranks, [&](const Group& world) {
    Communicators communicators(world);
    const auto connect = [&, groups = 0](int size, const GroupOptions& options) mutable {
      if (world.rank() == 0 && ++groups % 50 == 0)
        std::cout << groups << " groups made, for " << cases.size() << " cases\n" << std::flush;
      return communicators.connect(size, options);
    };
    const Results results = run({test::nccl_name, world.rank(), world.size(), connect}, cases);
    world.all(true);  // An abort would drop what is still on its way to another rank.
    const std::scoped_lock lock(boost_test);
    check(results);
    BOOST_TEST(communicators.made() < cases.size() / 10);
  });
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace rankwise::conformance
