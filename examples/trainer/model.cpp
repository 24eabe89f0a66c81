#include "model.hpp"

#include <torch/nn/modules/embedding.h>
#include <torch/nn/modules/linear.h>
#include <torch/optim/adam.h>
#include <torch/utils.h>

namespace trainer {
namespace {

constexpr std::int64_t byte_values = 256;
constexpr std::int64_t context = 4;
constexpr std::int64_t width = 16;
constexpr std::int64_t inputs = context * width;
constexpr std::int64_t hidden = 64;

struct Network : torch::nn::Module {
  explicit Network(at::Device device) { Module::to(device); }

  torch::nn::Embedding embed = register_module("embed", torch::nn::Embedding(byte_values, width));
  torch::nn::Linear mix = register_module("mix", torch::nn::Linear(inputs, hidden));
  torch::nn::Linear head = register_module("head", torch::nn::Linear(hidden, byte_values));
};

}  // namespace

struct Model::Parts {
  explicit Parts(at::Device device) : network(device) {}

  Network network;
  torch::optim::Adam optimizer{network.parameters(), torch::optim::AdamOptions(0.01)};
};

Model::Model(at::Device device) {
  torch::manual_seed(0);
  parts_ = std::make_unique<Parts>(device);
}

Model::~Model() = default;

at::Tensor Model::token_loss(const at::Tensor& labels) const {
  Network& network = parts_->network;
  // Shifted right, so that each window ends just before its label. Byte 0 starts a line.
  const at::Tensor windows =
      at::constant_pad_nd(labels.clamp_min(0), {context, -1}).unfold(1, context, 1);
  const at::Tensor logits = network.head(network.mix(network.embed(windows).flatten(2)).tanh());
  return at::cross_entropy_loss(logits.flatten(0, 1), labels.flatten(), {}, at::Reduction::None,
                                no_label)
      .view_as(labels);
}

std::vector<at::Tensor> Model::parameters() const { return parts_->network.parameters(); }

void Model::update() {
  parts_->optimizer.step();
  parts_->optimizer.zero_grad();
}

}  // namespace trainer
