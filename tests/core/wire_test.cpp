// Bytes from another rank are checked before they are believed.
#include <array>
#include <functional>
#include <memory>
#include <tuple>
#include <variant>

#include "rankwise/base/rope.hpp"
#include "rankwise/data/row_slices.hpp"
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
    // A rank that has nothing left to send pads with zeros.
    if (mine.front() != std::byte{0}) last_.assign(mine.begin(), mine.end());
    Frame frame = detail::read_frame(last_, 0);
    frame.sequence = exchanges_++;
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
  std::uint64_t exchanges_ = 0;
  Bytes last_;
  Bytes reply_;
};

// Rank 0 of many, in a gather. Rank 1 sends the given payload, and the others have no rows.
// Rank 1 may declare `missing` bytes more than it has.
class Crowd final : public Transport {
 public:
  Crowd(int size, ByteSpan payload, std::uint64_t missing = 0)
      : payload_(payload), missing_(missing), frames_(static_cast<std::size_t>(size)) {}

  int rank() const override { return 0; }
  int size() const override { return static_cast<int>(frames_.size()); }

  ByteSpan all_gather(ByteSpan mine, std::chrono::milliseconds /*timeout*/) override {
    reply_.assign(mine.begin(), mine.end());
    for (std::size_t sender = 1; sender < frames_.size(); ++sender) {
      const ByteSpan slice = sender == 1 ? ByteSpan() : no_rows;
      detail::extend(reply_, frame_of(sender, slice, mine.size() - detail::frame_overhead));
    }
    ++sequence_;
    return reply_;
  }

  std::vector<ByteSpan> gather_unequal(ByteSpan mine, std::span<const std::size_t> sizes,
                                       std::optional<int> /*root*/,
                                       std::chrono::milliseconds /*timeout*/) override {
    std::vector<ByteSpan> pieces(sizes.size());
    pieces[0] = mine;
    for (std::size_t sender = 1; sender < sizes.size(); ++sender) {
      if (sizes[sender] == 0) continue;
      const std::size_t room = sizes[sender] - detail::frame_overhead;
      if (sender == 1 && sent_ + room > payload_.size()) throw std::runtime_error("that was all");
      pieces[sender] =
          frame_of(sender, sender == 1 ? payload_.subspan(sent_, room) : no_rows, room);
    }
    sent_ += sizes[1] - detail::frame_overhead;
    ++sequence_;
    return pieces;
  }

 private:
  static constexpr std::array<std::byte, 2> no_rows{};

  ByteSpan frame_of(std::size_t sender, ByteSpan slice, std::size_t room) {
    const Frame frame{.sender = static_cast<int>(sender),
                      .sequence = sequence_,
                      .call = {.operation = detail::Operation::gather},
                      .payload_size = sender == 1 ? payload_.size() + missing_ : no_rows.size(),
                      .slice = slice};
    detail::write_frame(frames_[sender], frame, room);
    return frames_[sender];
  }

  ByteSpan payload_;
  std::uint64_t missing_;
  std::size_t sent_ = 0;
  std::uint64_t sequence_ = 0;
  std::vector<Bytes> frames_;
  Bytes reply_;
};

// Among 2 ranks a payload of up to 8 MiB comes whole, and among 256 in slices of 64 KiB.
std::variant<Rows, ErrorCode> gathered_among(int size, ByteSpan payload) {
  try {
    return Group(std::make_unique<Crowd>(size, payload)).gather(Rows()).rows;
  } catch (const Error& error) {
    return error.code();
  }
}

Bytes payload_of(const Rows& rows) {
  detail::Rope rope;
  rope.copied().text("");
  detail::write_rows(rope, rows);
  Bytes payload;
  rope.copy_to(payload, 0, rope.size());
  return payload;
}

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

BOOST_AUTO_TEST_CASE(rows_whose_extents_outrun_the_first_slice_arrive_whole) {
  const Rows rows = std::vector<std::string>(70'000, "ab");
  BOOST_TEST((std::get<Rows>(gathered_among(256, payload_of(rows))) == rows));
}

BOOST_AUTO_TEST_CASE(rows_that_are_only_declared_get_no_memory) {
  constexpr std::int64_t declared = std::int64_t{63} << 30;
  constexpr std::size_t sent = 200'000;
  detail::Writer payload;
  payload.text("");
  detail::RowsSummary{detail::schema_of(std::string("one long text")), 1}.write(payload);
  payload.count(declared);
  payload.raw(Bytes(sent));
  const Group group(std::make_unique<Crowd>(256, payload.bytes(), declared - sent));
  check_throws<TransportError>([&] { group.gather(Rows()); }, ErrorCode::transport_failed,
                               {"that was all"});
}

BOOST_AUTO_TEST_CASE(rows_keep_the_slices_that_came_before_their_result_was_made) {
  const auto text_of_size = [](std::size_t size) {
    std::string text(size, 'x');
    for (std::size_t i = 0; i < size; i += 1009) text[i] = static_cast<char>('a' + (i % 23));
    return text;
  };
  // Among 256 ranks, the result for the longest of these is made after two slices.
  const std::string longest = text_of_size(4'300'000);
  for (const std::size_t size : {0U, 500U, 100'000U, 200'000U}) {
    const std::string other = text_of_size(size);
    for (const auto& [mine, theirs] : {std::tie(longest, other), std::tie(other, longest)}) {
      const Bytes payload = payload_of(Rows{theirs, theirs.substr(0, 400), std::string(400, 'y')});
      const Rows all = Group(std::make_unique<Crowd>(256, payload)).gather(mine).rows;
      BOOST_TEST((all == Rows{mine, theirs, theirs.substr(0, 400), std::string(400, 'y')}));
    }
  }
}

BOOST_AUTO_TEST_CASE(wrong_rows_fare_the_same_in_slices_as_whole) {
  const Rows rows = std::vector<Ids>{ids_from(0, 9000), {}, ids_from(0, 100)};
  const Bytes sound = payload_of(rows);
  BOOST_TEST((std::get<Rows>(gathered_among(256, sound)) == rows));
  int refused = 0;
  for (std::size_t offset = 0; offset < 12; ++offset) {
    for (const int value : {0, 1, 2, 3, 4, 5, 12, 127, 255}) {
      Bytes payload = sound;
      payload[offset] = static_cast<std::byte>(value);
      const auto whole = gathered_among(2, payload);
      const auto in_slices = gathered_among(256, payload);
      BOOST_TEST((in_slices == whole), offset << " " << value);
      refused += std::holds_alternative<ErrorCode>(whole) ? 1 : 0;
    }
  }
  BOOST_TEST(refused > 50);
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
