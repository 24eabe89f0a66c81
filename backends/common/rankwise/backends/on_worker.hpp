#pragma once

namespace rankwise::detail {

/// Whether this thread runs started calls in the background. A device's runtime has state for each
/// thread, such as the current device, and none of the trainer's is set there.
[[gnu::visibility("default")]] inline thread_local bool on_worker = false;

}  // namespace rankwise::detail
