#include "rankwise/metrics/key_groups.hpp"

#include <algorithm>
#include <bit>
#include <limits>
#include <vector>

#include "rankwise/data/blocks.hpp"

namespace rankwise::detail {
namespace {

// So many are sorted at a time, which bounds the memory and keeps it in the cache.
constexpr std::int64_t elements_a_sort = 1 << 14;
// With fewer rows or longer ones, sorting costs more than the calls that it saves.
constexpr std::int64_t fewest_rows_to_sort = 16;
constexpr std::int64_t longest_row_to_sort = 256;

using RowNumber = std::uint16_t;
static_assert(elements_a_sort < std::numeric_limits<RowNumber>::max());

// An order of rows in which those of each key lie together.
struct KeyOrder {
  std::vector<RowNumber> places;  // Where each row goes.
  std::vector<RowNumber> ends;    // Where each key's rows end.
};

// A counting sort, by the numbers that a hash table gives the keys as they first appear.
template <class Key>
KeyOrder order_by(const std::vector<Key>& keys) {
  struct Slot {
    RowNumber first_row = 0;
    RowNumber number = std::numeric_limits<RowNumber>::max();
  };
  const int slot_bits = 65 - std::countl_zero(std::uint64_t{keys.size()});
  std::vector<Slot> slots(std::size_t{1} << slot_bits);
  KeyOrder order{std::vector<RowNumber>(keys.size()), {}};
  std::vector<RowNumber>& counts = order.ends;
  for (std::size_t row = 0; row < keys.size(); ++row) {
    constexpr std::uint64_t golden_ratio = 0x9E3779B97F4A7C15;
    auto at =
        static_cast<std::size_t>(std::hash<Key>()(keys[row]) * golden_ratio >> (64 - slot_bits));
    while (slots[at].number < counts.size() && keys[slots[at].first_row] != keys[row])
      at = (at + 1) & (slots.size() - 1);
    if (slots[at].number >= counts.size()) {
      slots[at] = {static_cast<RowNumber>(row), static_cast<RowNumber>(counts.size())};
      counts.push_back(0);
    }
    order.places[row] = slots[at].number;
    ++counts[slots[at].number];
  }
  // Each count becomes a start, and moves on to the end as the key's rows take their places.
  RowNumber start = 0;
  for (RowNumber& count : counts) start += std::exchange(count, start);
  for (RowNumber& place : order.places) place = order.ends[place]++;
  return order;
}

KeyOrder order_by_key(const VerbCall& call) {
  std::vector<std::int64_t> numbers(static_cast<std::size_t>(call.keys()->size()));
  BlockReader keys(call.keys(), call.keys()->shape());
  for (std::size_t first = 0; first < numbers.size(); first += largest_block) {
    const std::size_t size = std::min(numbers.size() - first, largest_block);
    widen_to_integers(keys.next(size), &numbers[first]);
  }
  if (!call.key_texts) return order_by(numbers);
  std::vector<std::string_view> texts;
  texts.reserve(numbers.size());
  for (const std::int64_t place : numbers)
    texts.emplace_back((*call.key_texts)[static_cast<std::size_t>(place)]);
  return order_by(texts);
}

// A copy of the array, with each row at its place.
View with_rows_at(const View& array, std::span<const RowNumber> places) {
  const auto size = static_cast<std::size_t>(byte_size(array));
  const auto memory = std::make_shared<Bytes>(2 * size);
  std::byte* const moved = memory->data();
  std::byte* const rows = moved + size;
  array.copy_to(rows);
  const auto move_rows = [=](auto row_size) {
    for (std::size_t row = 0; row < places.size(); ++row)
      std::memcpy(moved + (places[row] * row_size), rows + (row * row_size), row_size);
  };
  // A copy of a known size is one instruction.
  switch (size / places.size()) {
    case 1: move_rows(std::integral_constant<std::size_t, 1>()); break;
    case 2: move_rows(std::integral_constant<std::size_t, 2>()); break;
    case 4: move_rows(std::integral_constant<std::size_t, 4>()); break;
    case 8: move_rows(std::integral_constant<std::size_t, 8>()); break;
    default: move_rows(size / places.size());
  }
  return {moved, array.dtype(), array.shape(), row_major_strides(array.shape()), memory};
}

// A copy of the array with a row for each key. It repeats over the keys' dimensions that it lacks.
View with_row_for_each_key(const View& array, const View& keys) {
  Shape shape = array.shape();
  Shape strides = array.strides();
  while (shape.size() < keys.shape().size()) {
    shape.push_back(keys.shape()[shape.size()]);
    strides.push_back(0);
  }
  const View repeated(array.data(), array.dtype(), shape, strides);
  const auto memory = std::make_shared<Bytes>(static_cast<std::size_t>(byte_size(repeated)));
  repeated.copy_to(memory->data());
  Shape rows{keys.size()};
  for (std::size_t i = keys.shape().size(); i < shape.size(); ++i) rows.push_back(shape[i]);
  return {memory->data(), array.dtype(), rows, row_major_strides(rows), memory};
}

void sort_and_split(const VerbCall& call, const std::function<void(const VerbCall&)>& use) {
  const KeyOrder order = order_by_key(call);
  call.use_cut([&](const View& array) { return with_rows_at(array, order.places); },
               [&](const VerbCall& sorted) {
                 std::int64_t first = 0;
                 for (const std::int64_t end : order.ends)
                   sorted.use_rows(std::exchange(first, end), end, use);
               });
}

}  // namespace

void split_by_key(const VerbCall& call, const std::function<void(const VerbCall&)>& use) {
  const View& keys = *call.keys();
  if (keys.shape().empty()) {
    use(call);
    return;
  }
  const auto split_further = [&use](const VerbCall& piece) { split_by_key(piece, use); };
  if (only_sums_are_fast || chosen_path() == Path::scalar || keys.size() < fewest_rows_to_sort ||
      call.values().size() / keys.size() > longest_row_to_sort) {
    for (std::int64_t row = 0; row < keys.shape()[0]; ++row) call.use_row(row, split_further);
  } else if (keys.shape().size() == 1) {
    call.use_pieces(elements_a_sort, [&use](const VerbCall& some) { sort_and_split(some, use); });
  } else if (call.values().size() > elements_a_sort) {
    call.use_pieces(elements_a_sort, split_further);
  } else {
    call.use_cut([&keys](const View& array) { return with_row_for_each_key(array, keys); },
                 split_further);
  }
}

}  // namespace rankwise::detail
