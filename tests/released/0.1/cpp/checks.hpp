#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <boost/test/unit_test.hpp>
#include <rankwise/rankwise.hpp>

// Variadic, so that a condition may hold braced lists.
#define EXPECT(...) BOOST_CHECK((__VA_ARGS__))

namespace released {

using Ints = std::vector<std::int64_t>;
using Doubles = std::vector<double>;
using Texts = std::vector<std::string>;

template <class Kind = rankwise::InputError, class Call>
bool raises(rankwise::ErrorCode code, const Call& call, const std::vector<int>& ranks = {}) {
  try {
    call();
  } catch (const Kind& error) {
    return error.code() == code && error.ranks() == ranks;
  }
  return false;
}

inline Texts texts_of(const rankwise::Rows& rows) {
  Texts texts;
  for (std::int64_t row = 0; row < rows.size(); ++row) texts.emplace_back(rows.text(row));
  return texts;
}

}  // namespace released
