// Ragged rows.
#include "fuzz/peer.hpp"

namespace rankwise::test {
namespace {

void fuzz(FuzzedDataProvider& input) {
  Rows objects;
  objects.push_object({Object::Dict{{{"a"}, {Object::List{{1}, {0.5}, {}}}}}});
  objects.push_object({Object::Array(View{1.5F})});
  objects.push_object({Object::NamedTuple{{{"a"}, {Object::NamedDict{{{"b"}, {1}}}}}}});
  using Key = Rows::Column::Key;
  const std::array<Rows, 8> choices{
      objects,
      Rows::records(
          {{"a", objects, Key::named_position}, {"b", Rows{1, 2, 3}, Key::named_position}}),
      Rows::records({{"b", Rows{1, 2, 3}, Key::attribute}, {"a", objects, Key::attribute}}),
      Rows::records({{"a", objects}, {"b", Rows{1, 2, 3}}}),
      Rows(),
      Rows{"one", ""},
      Rows{{1.5F}, {2.5F, 3.5F}},
      Rows{true, false}};
  const Rows& mine = choices.at(input.ConsumeIntegralInRange<std::size_t>(0, choices.size() - 1));
  const Group group(std::make_unique<SplicingPeer>(input, 0));
  require_orderly(group, [&] {
    const Gathered all = group.gather(mine);
    require(all.counts.front() == mine.size());
    // Each row can be read, and what was accepted survives another trip.
    for (std::int64_t row = 0; row < all.rows.size(); ++row) all.rows.object(row);
    require(Group::solo().broadcast(all.rows) == all.rows);
  });
}

}  // namespace
}  // namespace rankwise::test

RANKWISE_FUZZ_TARGET(rankwise::test::fuzz)
