// The names and the JSON that Python stored in snapshots of format 1.
#include "rankwise/evaluation/format1/python_fields.hpp"

#include "fuzz/peer.hpp"

namespace rankwise::test {
namespace {

// Mostly the words of the two grammars, which random bytes would rarely spell.
std::string spell(FuzzedDataProvider& input) {
  constexpr std::array words{"x",
                             "[:]",
                             "[",
                             "]",
                             "(",
                             ")",
                             "<",
                             ">",
                             "@torch",
                             "\"",
                             "\\u",
                             "d83d",
                             "\\",
                             ",",
                             "0",
                             "-1",
                             "e",
                             ".",
                             "null",
                             "NaN",
                             "}",
                             R"({"dict":[)",
                             R"({"tuple":[)",
                             R"({"bytes":")"};
  std::string text;
  for (int left = input.ConsumeIntegralInRange(1, 16); left > 0; --left) {
    const auto word = input.ConsumeIntegralInRange<std::size_t>(0, words.size());
    text += word < words.size() ? words.at(word) : input.ConsumeBytesAsString(1);
  }
  return text;
}

void fuzz(FuzzedDataProvider& input) {
  Fields::Map stored;
  for (int field = 0; field < 3; ++field) {
    const std::string name = "x" + spell(input);
    stored.emplace(name, input.ConsumeBool() ? Rows("\xFF" + spell(input)) : Rows(7));
  }
  Fields::Map fields;
  try {
    fields = detail::read_python_fields(stored);
  } catch (const InputError& error) {
    require(error.code() == ErrorCode::invalid_snapshot);
  }
  for (const auto& [name, rows] : fields) require(Group::solo().gather(rows).rows.size() == 1);
}

}  // namespace
}  // namespace rankwise::test

RANKWISE_FUZZ_TARGET(rankwise::test::fuzz)
