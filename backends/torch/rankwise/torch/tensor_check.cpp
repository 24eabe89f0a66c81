#include "rankwise/torch/tensor_check.hpp"

#include <span>

#include <ATen/ops/empty_like.h>

#include "rankwise/base/text.hpp"

namespace rankwise {
namespace {

using detail::concat;
using detail::quote;

Shape shape_of(const at::Tensor& tensor) {
  return Shape(std::span(tensor.sizes().data(), tensor.sizes().size()));
}

}  // namespace

// Whatever is wrong with a tensor must reach all ranks, so nothing here may throw.
bool TensorCheck::admit(const std::string& what, at::Tensor& tensor, bool squeeze) {
  const char* fault = nullptr;
  if (!tensor.defined()) {
    fault = "an undefined one";
  } else if (tensor.is_nested() || std::cmp_greater(tensor.dim(), limits::dimensions)) {
    fault = "a nested one, or one with too many dimensions";
  } else if (tensor.is_meta() && !device_.is_meta()) {
    fault = "one on the meta device";
  }
  if (fault != nullptr) {
    check_.refuse(what, concat("a tensor that can go to ", device_.str()), fault);
    return false;
  }
  changes_.push_back({&tensor, squeeze});
  return true;
}

TensorCheck& TensorCheck::field(std::string_view name, at::Tensor& tensor) {
  if (admit(quote(name), tensor, false)) check_.array(name, shape_of(tensor));
  return *this;
}

TensorCheck& TensorCheck::field(std::string_view name, std::vector<at::Tensor>& tensors) {
  check_.list(name, tensors);
  for (std::size_t i = 0; i < tensors.size(); ++i)
    admit(concat(quote(name), "[", i, "]"), tensors[i], false);
  return *this;
}

TensorCheck& TensorCheck::scores(std::string_view name, at::Tensor& tensor) {
  if (admit(quote(name), tensor, tensor.defined() && tensor.dim() == 2))
    check_.scores(name, shape_of(tensor));
  return *this;
}

TensorCheck& TensorCheck::scores(std::string_view name, std::vector<at::Tensor>& tensors) {
  check_.list(name, tensors);
  std::int64_t index = 0;
  for (at::Tensor& tensor : tensors) {
    if (admit(concat(quote(name), "[", index, "]"), tensor, true))
      check_.score(name, index, shape_of(tensor));
    ++index;
  }
  return *this;
}

void TensorCheck::run(const CallOptions& options) {
  check_.run(options);
  // A move can run out of memory, so no tensor is replaced until all have moved.
  std::vector<at::Tensor> moved;
  moved.reserve(changes_.size());
  for (const auto& [tensor, squeeze] : changes_) {
    at::Tensor source = squeeze ? tensor->squeeze(-1) : *tensor;
    // A blocking copy, or one from pageable memory, would wait for the stream with no deadline.
    // Not pin_memory(): the caller may overwrite a tensor that is pinned already.
    if (device_.is_cuda() && source.is_cpu() && source.layout() == at::kStrided)
      source = at::empty_like(source, source.options().pinned_memory(true)).copy_(source);
    moved.push_back(source.to(device_, source.scalar_type(), /*non_blocking=*/device_.is_cuda()));
  }
  for (std::size_t i = 0; i < moved.size(); ++i) *changes_[i].tensor = std::move(moved[i]);
  changes_.clear();
}

}  // namespace rankwise
