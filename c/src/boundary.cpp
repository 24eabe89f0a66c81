#include "boundary.hpp"

#include <exception>
#include <new>

#include "rankwise/base/text.hpp"
#include "rankwise/version.hpp"

namespace rankwise::c {
namespace {

struct LastError {
  rankwise_error details{RANKWISE_OK, 0, "ok", "", nullptr, 0};
  // The details point into it, so that noting an error allocates nothing.
  std::exception_ptr exception;
};
thread_local LastError last_error;

rankwise_error_kind kind_of(const Error& error) {
  if (dynamic_cast<const AgreedError*>(&error) != nullptr) return RANKWISE_AGREED_ERROR;
  if (dynamic_cast<const TransportError*>(&error) != nullptr) return RANKWISE_TRANSPORT_ERROR;
  return RANKWISE_LOCAL_ERROR;
}

rankwise_error describe_current_error() noexcept {
  const auto other = [](rankwise_status status, const char* name, const char* message) {
    return rankwise_error{status, RANKWISE_LOCAL_ERROR, name, message, nullptr, 0};
  };
  try {
    throw;
  } catch (const Error& error) {
    return {.status = static_cast<rankwise_status>(error.code()),
            .kind = kind_of(error),
            .name = to_string(error.code()).data(),  // NOLINT(*-data-usage): it is a literal.
            .message = error.what(),
            .ranks = error.ranks().data(),
            .rank_count = std::ssize(error.ranks())};
  } catch (const std::bad_alloc&) {
    return other(RANKWISE_OUT_OF_MEMORY, "out_of_memory", "rankwise ran out of memory.");
  } catch (const std::exception& error) {
    return other(RANKWISE_INTERNAL_ERROR, "internal_error", error.what());
  } catch (...) {
    return other(RANKWISE_INTERNAL_ERROR, "internal_error", "An unknown exception was thrown.");
  }
}

}  // namespace

rankwise_status note_current_error() noexcept {
  last_error = {describe_current_error(), std::current_exception()};
  return last_error.details.status;
}

void refuse(ErrorCode code, const std::string& message) { throw InputError(code, message); }

void refuse_null(std::string_view argument) {
  refuse(ErrorCode::invalid_argument,
         detail::concat("NULL was given for ", argument,
                        ". Pass a valid pointer, and check the status of the call that made it."));
}

void refuse_unbuilt(std::string_view backend) {
  refuse(ErrorCode::invalid_argument,
         detail::concat("This librankwise was built without ", backend,
                        ". Build it with -DRANKWISE_", backend, "=ON."));
}

}  // namespace rankwise::c

const rankwise_error* rankwise_last_error() { return &rankwise::c::last_error.details; }

int rankwise_version() { return RANKWISE_VERSION; }
