#pragma once

#include <memory>

#include "rankwise/backends/links.hpp"
#include "rankwise/backends/rendezvous.hpp"
#include "rankwise/torch/group.hpp"

namespace rankwise::detail {

/// A new Gloo backend, for a private group.
std::unique_ptr<Links> make_gloo_links(const c10::intrusive_ptr<c10d::Store>& store, int rank,
                                       int size, const GlooOrder& order);

}  // namespace rankwise::detail
