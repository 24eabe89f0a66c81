// What every function of the C interface does at its edge: check pointers, and catch exceptions.
#pragma once

#include <string>
#include <string_view>

#include "rankwise/base/error.hpp"

#include "rankwise.h"

namespace rankwise::c {

/// Makes the exception that is being handled this thread's last error.
rankwise_status note_current_error() noexcept;

rankwise_status status_of(const auto& body) noexcept {
  try {
    body();
    return RANKWISE_OK;
  } catch (...) {
    return note_current_error();
  }
}

[[noreturn]] void refuse(ErrorCode code, const std::string& message);
[[noreturn]] void refuse_null(std::string_view argument);
/// For a backend's option, such as "MPI".
[[noreturn]] void refuse_unbuilt(std::string_view backend);

template <class T>
T& required(T* pointer, std::string_view argument) {
  if (pointer == nullptr) refuse_null(argument);
  return *pointer;
}

inline std::string_view required_text(const char* text, std::string_view argument) {
  return &required(text, argument);
}

/// Stores a handle that holds make(), or else null. The handle's memory comes first, so that the
/// result of a collective call is not lost for want of it.
template <class Handle>
rankwise_status create(Handle** handle, const auto& make) noexcept {
  return status_of([&] {
    required(handle, "the place for the new handle") = nullptr;
    *handle = new Handle{make()};  // NOLINT(*-at-new): status_of catches it.
  });
}

/// Stores read(), which is not called unless there is a place for it.
template <class Value>
rankwise_status output(Value* place, const auto& read) noexcept {
  return status_of([&] {
    Value& value = required(place, "the place for the result");
    value = read();
  });
}

}  // namespace rankwise::c
