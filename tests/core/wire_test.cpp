// Bytes from another rank are checked before they are believed.
#include <functional>
#include <memory>

#include "rankwise/base/rope.hpp"
#include "rankwise/protocol/frame.hpp"

#include "support/checks.hpp"

namespace rankwise::test {
namespace {

using detail::Bytes;
using detail::ByteSpan;
using detail::Frame;

// Rank 0 of 2. The other rank's frame is this one's own, changed by `edit` and sealed again.
class Mirror final : public Transport {
 public:
  using Edit = std::function<void(Frame& frame, Bytes& slice, std::size_t room)>;
  explicit Mirror(Edit edit) : edit_(std::move(edit)) {}

  int rank() const override { return 0; }
  int size() const override { return 2; }
  ByteSpan all_gather(ByteSpan mine, std::chrono::milliseconds /*timeout*/) override {
    const std::size_t room = mine.size() - detail::frame_overhead;
    Frame frame = detail::read_frame(mine, 0);
    Bytes slice(frame.slice.begin(), frame.slice.end());
    frame.sender = 1;
    edit_(frame, slice, room);
    frame.slice = slice;
    detail::write_frame(reply_, frame, room);
    reply_.insert(reply_.begin(), mine.begin(), mine.end());
    return reply_;
  }

 private:
  Edit edit_;
  Bytes reply_;
};

Group mirrored(Mirror::Edit edit) { return Group(std::make_unique<Mirror>(std::move(edit))); }

Report sync_some(const Group& group) {
  Metrics metrics(group);
  metrics.mean("loss", 0.1, {.weight = 3});
  metrics.max("length", 7);
  return metrics.sync({.label = "train", .step = 3});
}

}  // namespace

BOOST_AUTO_TEST_SUITE(wire)

BOOST_AUTO_TEST_CASE(no_flipped_bit_changes_a_result) {
  int refused = 0;
  for (std::size_t bit = 0; bit < 1024; ++bit) {
    const auto flip = [bit](Bytes& frame) { frame[bit / 8] ^= std::byte{1} << (bit % 8); };
    const auto program = [](const Group& group) -> Task<Report> {
      Metrics metrics(group);
      metrics.mean("loss", 0.1);
      co_return co_await metrics.async_sync();
    };
    const auto run = sim::run(
        2, program, {.faults = {{.kind = sim::Fault::Kind::damage, .rank = 1, .damage = flip}}});
    try {
      BOOST_TEST(run.outcomes[0].value()["loss"] == 0.1);  // The bit lay in the unused room.
    } catch (const TransportError& error) {
      check_error(error, bit / 32 == 1 ? ErrorCode::version_mismatch : ErrorCode::corrupt_message,
                  {"ank 1"});
      ++refused;
    }
  }
  BOOST_TEST(refused > 8 * 56);
}

BOOST_AUTO_TEST_CASE(a_payload_that_is_cut_or_extended_is_refused_despite_its_checksum) {
  std::size_t whole = 0;
  BOOST_TEST(sync_some(mirrored([&](Frame&, Bytes& slice, std::size_t) {
               whole = slice.size();
             })).count("loss") == 2);
  for (std::size_t size = 0; size < whole + 3; ++size) {
    if (size == whole) continue;
    const Group group = mirrored([size](Frame& frame, Bytes& slice, std::size_t) {
      slice.resize(size);
      frame.payload_size = size;
    });
    check_throws<TransportError>([&] { sync_some(group); }, ErrorCode::corrupt_message, {"rank 1"});
    BOOST_TEST(group.closed());
  }
}

BOOST_AUTO_TEST_CASE(names_out_of_order_are_refused_though_each_is_known) {
  bool swapped = false;
  Metrics metrics(mirrored([&](Frame&, Bytes& slice, std::size_t) {
    if (swapped)
      std::iter_swap(std::ranges::find(slice, std::byte{'a'}),
                     std::ranges::find(slice, std::byte{'b'}));
  }));
  const auto step = [&] {
    metrics.sum("a", 1);
    metrics.sum("b", 1);
    return metrics.sync();
  };
  for (int steady = 0; steady < 2; ++steady) BOOST_TEST(step()["b"] == 2.0);
  swapped = true;
  check_throws<TransportError>(step, ErrorCode::corrupt_message, {"out of order"});
}

BOOST_AUTO_TEST_CASE(a_section_is_a_blob_at_every_length) {
  for (const std::size_t size : {0U, 127U, 128U, 16'383U, 16'384U}) {
    const Bytes content(size, std::byte{7});
    detail::Writer section;
    detail::Writer blob;
    section.section([&] { section.raw(content); });
    blob.blob(content);
    BOOST_TEST(std::ranges::equal(section.bytes(), blob.bytes()), size);
  }
}

BOOST_AUTO_TEST_CASE(any_stretch_of_a_rope_is_that_of_its_pieces_joined) {
  Bytes whole(900);
  for (std::size_t i = 0; i < whole.size(); ++i) whole[i] = static_cast<std::byte>(i % 251);
  detail::Rope rope;
  // The short ones are copied, and the long ones borrowed.
  for (const std::size_t size : {200U, 3U, 0U, 150U, 300U, 7U, 200U, 40U})
    rope.borrow(ByteSpan(whole).subspan(rope.size(), size));
  BOOST_TEST_REQUIRE(rope.size() == whole.size());
  for (std::size_t offset = 0; offset <= whole.size(); ++offset) {
    for (const std::size_t wanted : {0U, 1U, 160U, 900U}) {
      const std::size_t size = std::min(wanted, whole.size() - offset);
      Bytes part;
      rope.copy_to(part, offset, size);
      BOOST_TEST(std::ranges::equal(part, ByteSpan(whole).subspan(offset, size)),
                 offset << " " << size);
    }
  }
}

BOOST_AUTO_TEST_CASE(a_header_that_does_not_fit_the_exchange_is_refused) {
  const auto refuses = [](void (*edit)(Frame&), std::string_view problem) {
    const Group group = mirrored([edit](Frame& frame, Bytes&, std::size_t) { edit(frame); });
    check_throws<TransportError>([&] { sync_some(group); }, ErrorCode::corrupt_message, {problem});
  };
  refuses([](Frame& frame) { frame.sender = 0; }, "comes from rank 0");
  refuses([](Frame& frame) { ++frame.sequence; }, "another exchange");
  refuses([](Frame& frame) { frame.call.operation = static_cast<detail::Operation>(200); },
          "unknown");
  refuses([](Frame& frame) { ++frame.payload_size; }, "wrong part");
  refuses([](Frame& frame) { frame.payload_size = limits::payload_bytes + 1; }, "past the limit");
}

BOOST_AUTO_TEST_CASE(declared_sizes_do_not_wrap) {
  // Cut to 32 bits, the first would be negative and the second 401.
  for (const std::uint64_t declared : {2'400'000'401ULL, 4'294'967'697ULL}) {
    std::vector<std::size_t> rooms;
    const Group group = mirrored([&](Frame& frame, Bytes& slice, std::size_t room) {
      if (rooms.size() == 3) throw std::runtime_error("that will do");
      frame.payload_size = declared;
      slice.assign(rooms.empty() ? 0 : room, std::byte{0});
      rooms.push_back(room);
    });
    check_throws<TransportError>([&] { group.any(true); }, ErrorCode::transport_failed,
                                 {"unknown", "that will do"});
    CHECK_SAME(rooms, std::vector<std::size_t>{328, 8 << 20, 8 << 20});
  }
}

BOOST_AUTO_TEST_CASE(a_failing_rank_waits_less_long_than_others) {
  const Group group(std::make_unique<Mirror>(nullptr), {.timeout = std::chrono::hours(1)});
  const auto deadline_of = [](auto task) {
    return detail::Driver(std::move(task)).advance()->timeout.count();
  };
  BOOST_TEST(deadline_of(Group::solo().async_fail(std::runtime_error("why"))) == 30'000);
  BOOST_TEST(deadline_of(group.async_any(true)) == 3'600'000);
  BOOST_TEST(group.closed());  // The call was abandoned half-way.
}

BOOST_AUTO_TEST_CASE(a_group_needs_a_deadline) {
  check_throws([] { return Group(std::make_unique<Mirror>(nullptr), {.timeout = {}}); },
               ErrorCode::invalid_argument, {"timeout is 0"});
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace rankwise::test
