#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <ATen/core/Tensor.h>

#include "rankwise/training/step_check.hpp"

namespace rankwise {

/// A StepCheck for tensors. When run() succeeds, it also updates the tensors that you passed: each
/// is moved to `device` unless it is there already, and each score becomes a scalar. When run()
/// fails, it changes nothing.
class TensorCheck {
 public:
  /// Starts a check. `batch_size` is the number of samples on this rank.
  TensorCheck(Group group, std::int64_t batch_size, c10::Device device)
      : check_(std::move(group), batch_size), device_(device) {}

  /// Checks that the tensor's first dimension equals the batch size.
  TensorCheck& field(std::string_view name, at::Tensor& tensor);
  /// Checks that the list has a tensor for each sample.
  TensorCheck& field(std::string_view name, std::vector<at::Tensor>& tensors);
  /// Checks that the tensor is shaped [batch] or [batch, 1]. run() makes it [batch].
  TensorCheck& scores(std::string_view name, at::Tensor& tensor);
  /// Checks that the list has a tensor shaped [] or [1] for each sample. run() makes each [].
  TensorCheck& scores(std::string_view name, std::vector<at::Tensor>& tensors);
  /// Checks that any other list, such as the prompts, has an item for each sample.
  template <std::ranges::sized_range List>
  TensorCheck& list(std::string_view name, const List& items) {
    check_.list(name, items);
    return *this;
  }

  /// Collective. Throws invalid_step on every rank if any rank has found a fault.
  void run(const CallOptions& options = {});

 private:
  struct Change {
    at::Tensor* tensor;
    bool squeeze;
  };

  bool admit(const std::string& what, at::Tensor& tensor, bool squeeze);

  StepCheck check_;
  c10::Device device_;
  std::vector<Change> changes_;
};

}  // namespace rankwise
