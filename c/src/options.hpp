// Reading the option structs of a caller, whose header may be older or newer than this library.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <utility>

#include "rankwise.h"

namespace rankwise::c {

/// Copies the fields that both sides know. Refuses a later field that is set.
void copy_options(const void* given, std::span<std::byte> known);

template <class Options>
Options read_options(const Options* given) {
  Options options{};
  if (given != nullptr) copy_options(given, std::as_writable_bytes(std::span(&options, 1)));
  return options;
}

// A call takes each field that it uses, which leaves a zero. What is left is then refused.

template <class Field>
Field take(Field& field) {
  return std::exchange(field, {});
}

inline bool take_flag(std::int64_t& flag) { return take(flag) != 0; }

/// Refuses a bare number, which C lets initialize the struct's first member.
std::optional<std::int64_t> take_optional(rankwise_optional& field);

inline std::string_view take_text(const char*& field) {
  return field != nullptr ? take(field) : "";
}

void refuse_untaken(const rankwise_verb_options& options);
void refuse_untaken(const rankwise_call_options& options);

/// The C++ options of a collective call.
template <class Options>
Options call_options(rankwise_call_options given) {
  Options options{.label = take_text(given.label), .step = take_optional(given.step)};
  if constexpr (requires { options.reset; }) options.reset = !take_flag(given.keep_window);
  if constexpr (requires { options.allow_missing; })
    options.allow_missing = take_flag(given.allow_missing);
  if constexpr (requires { options.allow_repeats; })
    options.allow_repeats = take_flag(given.allow_repeats);
  refuse_untaken(given);
  return options;
}

}  // namespace rankwise::c
