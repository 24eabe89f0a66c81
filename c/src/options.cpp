#include "options.hpp"

#include <algorithm>
#include <cstring>

#include "rankwise/base/text.hpp"

#include "arrays.hpp"
#include "boundary.hpp"

namespace rankwise::c {
namespace {

// A greater struct_size was surely never set, and reading that far might crash.
constexpr std::uint64_t largest_options = 4096;

bool all_zero(std::span<const std::byte> bytes) {
  return std::ranges::all_of(bytes, [](std::byte byte) { return byte == std::byte{0}; });
}

bool is_touched(const auto& field) { return !all_zero(std::as_bytes(std::span(&field, 1))); }

void refuse_if(bool is_set, std::string_view option) {
  if (!is_set) return;
  refuse(ErrorCode::invalid_argument,
         detail::concat("This function does not take the option ", option, ". Leave it zero."));
}

}  // namespace

void copy_options(const void* given, std::span<std::byte> known) {
  std::uint64_t size = 0;
  std::memcpy(&size, given, sizeof size);
  if (size < sizeof size || size % sizeof(void*) != 0 || size > largest_options) {
    refuse(ErrorCode::invalid_argument,
           detail::concat("The options have a struct_size of ", size,
                          ". Set it to the size of their struct, or use RANKWISE_OPTIONS."));
  }
  const std::span bytes(static_cast<const std::byte*>(given), static_cast<std::size_t>(size));
  const std::size_t shared = std::min(bytes.size(), known.size());
  if (!all_zero(bytes.subspan(shared))) {
    refuse(ErrorCode::invalid_argument,
           "The options set a field that this librankwise does not have. Run with a library as new "
           "as the rankwise.h that the program was built with.");
  }
  std::ranges::copy(bytes.first(shared), known.begin());
}

std::optional<std::int64_t> take_optional(rankwise_optional& field) {
  const rankwise_optional number = take(field);
  if (number.is_set != 0) return number.value;
  if (number.value == 0) return std::nullopt;
  refuse(ErrorCode::invalid_argument,
         detail::concat("An option was given the bare number ", number.value,
                        ". Write rankwise_some(", number.value, "), and the same for 0."));
}

void refuse_untaken(const rankwise_verb_options& options) {
  refuse_if(is_given(options.weight), "weight");
  refuse_if(is_touched(options.shape), "shape");
  refuse_if(is_touched(options.correction), "correction");
  refuse_if(is_touched(options.ignore), "ignore");
  refuse_if(options.average != 0, "average");
  refuse_if(options.multilabel != 0, "multilabel");
  refuse_if(options.interval != 0, "interval");
  refuse_if(options.seed != 0, "seed");
  refuse_if(options.resamples != 0, "resamples");
}

void refuse_untaken(const rankwise_call_options& options) {
  refuse_if(options.keep_window != 0, "keep_window");
  refuse_if(options.allow_missing != 0, "allow_missing");
  refuse_if(options.allow_repeats != 0, "allow_repeats");
  refuse_if(options.survivors != nullptr, "survivors");
}

}  // namespace rankwise::c

rankwise_optional rankwise_some(int64_t value) { return {.value = value, .is_set = 1}; }
