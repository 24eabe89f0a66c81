#include "boundary.hpp"

#include <exception>
#include <new>

#include <pthread.h>

#include "rankwise/base/text.hpp"
#include "rankwise/version.hpp"

namespace rankwise::c {
namespace {

thread_local rankwise_error last_error{RANKWISE_OK, 0, "ok", "", nullptr, 0};

// Keeps the exception that last_error points into, and returns whether there was memory for that.
// A thread_local would be destroyed before the atexit handlers, which may read or cause an error.
bool keep_current_exception() noexcept {
  const auto release = [](void* exception) { delete static_cast<std::exception_ptr*>(exception); };
  static pthread_key_t key;
  static const bool has_key = pthread_key_create(&key, release) == 0;
  if (!has_key) return false;
  void* const previous = pthread_getspecific(key);
  void* const current = new (std::nothrow) std::exception_ptr(std::current_exception());
  const bool kept = current != nullptr && pthread_setspecific(key, current) == 0;
  release(kept ? previous : current);
  return kept;
}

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
  last_error = describe_current_error();
  if (!keep_current_exception()) {
    last_error.message = "rankwise ran out of memory for this error's message.";
    last_error.ranks = nullptr;
    last_error.rank_count = 0;
  }
  return last_error.status;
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

const rankwise_error* rankwise_last_error() { return &rankwise::c::last_error; }

int rankwise_version() { return RANKWISE_VERSION; }
