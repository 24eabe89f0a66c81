#include "boundary.hpp"

#include <exception>
#include <new>

#include <pthread.h>

#include "rankwise/base/text.hpp"
#include "rankwise/version.hpp"

namespace rankwise::c {
namespace {

thread_local rankwise_error last_error{RANKWISE_OK, 0, "ok", "", nullptr, 0};

// Each thread's exception that last_error points into. A thread_local would be destroyed before the
// atexit handlers, which may read the error or cause another.
class KeptExceptions {
 public:
  KeptExceptions() noexcept : has_key_(pthread_key_create(&key_, release) == 0) {}
  KeptExceptions(const KeptExceptions&) = delete;
  KeptExceptions& operator=(const KeptExceptions&) = delete;
  // A thread that ends after the library is unloaded must not call into it.
  ~KeptExceptions() {
    if (has_key_) pthread_key_delete(key_);
  }

  /// Returns whether there was memory for that.
  bool keep_current() const noexcept {
    if (!has_key_) return false;
    void* const previous = pthread_getspecific(key_);
    void* const current = new (std::nothrow) std::exception_ptr(std::current_exception());
    const bool kept = current != nullptr && pthread_setspecific(key_, current) == 0;
    release(kept ? previous : current);
    return kept;
  }

 private:
  static void release(void* exception) { delete static_cast<std::exception_ptr*>(exception); }

  pthread_key_t key_{};
  bool has_key_;
};
const KeptExceptions kept_exceptions;

constexpr rankwise_error local_error(rankwise_status status, const char* name,
                                     const char* message) {
  return {status, RANKWISE_LOCAL_ERROR, name, message, nullptr, 0};
}
constexpr rankwise_error out_of_memory =
    local_error(RANKWISE_OUT_OF_MEMORY, "out_of_memory", "rankwise ran out of memory.");

rankwise_error_kind kind_of(const Error& error) {
  if (dynamic_cast<const AgreedError*>(&error) != nullptr) return RANKWISE_AGREED_ERROR;
  if (dynamic_cast<const TransportError*>(&error) != nullptr) return RANKWISE_TRANSPORT_ERROR;
  return RANKWISE_LOCAL_ERROR;
}

rankwise_error describe_current_error() noexcept {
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
    return out_of_memory;
  } catch (const std::exception& error) {
    return local_error(RANKWISE_INTERNAL_ERROR, "internal_error", error.what());
  } catch (...) {
    return local_error(RANKWISE_INTERNAL_ERROR, "internal_error",
                       "An unknown exception was thrown.");
  }
}

}  // namespace

rankwise_status note_current_error() noexcept {
  last_error = kept_exceptions.keep_current() ? describe_current_error() : out_of_memory;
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
