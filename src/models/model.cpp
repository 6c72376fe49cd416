#include "models/model.h"

#include <set>
#include <utility>

#include "base/fail.h"

namespace trivet {
namespace {

const Architecture& find_architecture(const ModelFile& file) {
  const auto& name = file.metadata.get<std::string>("general.architecture");
  std::string known;
  for (const Architecture& architecture : kArchitectures) {
    if (architecture.name == name) return architecture;
    known += fmt::format("{}{}", known.empty() ? "" : ", ", architecture.name);
  }
  fail("the model's architecture '{}' is not supported; use a model of one of these: {}", name, known);
}

/// Holds nothing, and notes which tensors a model asks for.
class TensorRoll final : public ModelMemory {
 public:
  bool contains(const Tensor& tensor) const { return asked_.contains(&tensor); }

  int max_slice_rows(const Tensor& tensor) const override { return static_cast<int>(tensor.rows()); }
  SlicedMatrix matrix(const Tensor& tensor, int /*slice_rows*/) override {
    asked_.insert(&tensor);
    return {};
  }
  const float* vector(const Tensor& tensor) override {
    asked_.insert(&tensor);
    return nullptr;
  }
  const float* constants(std::span<const float> /*values*/) override { return nullptr; }
  KvCache kv_cache(int /*kv_heads*/, int /*head_size*/) override { return {}; }
  float* activations(int /*width*/) override { return nullptr; }

 private:
  std::set<const Tensor*> asked_;
};

}  // namespace

Model::Model(ModelFile file)
    : file_(std::move(file)),
      architecture_(&find_architecture(file_)),
      hyperparameters_(read_hyperparameters(file_, architecture_->name)) {
  check_tensors();
}

void Model::check_tensors() const {
  for (const Tensor& tensor : file_.tensors) {
    if (tensor.name.find("_exps.") != std::string::npos ||
        tensor.name.find("ffn_gate_inp") != std::string::npos) {
      fail("tensor {} belongs to a mixture of experts, which is not supported; use a dense model",
           tensor.name);
    }
  }
  TensorRoll roll;
  embedding(roll);
  for (int index = 0; index < hyperparameters_.layers; ++index) layer(index, roll);
  output_head(roll);
  for (const Tensor& tensor : file_.tensors) {
    if (roll.contains(tensor) || tensor.name == kRopeDivisorsTensor) continue;
    fail(
        "tensor {} is not supported in a {} model, and ignoring it could give wrong results; use another "
        "model or file",
        tensor.name, architecture());
  }
}

bool Model::has_tied_output() const { return file_.find("output.weight") == nullptr; }

uint64_t Model::parameter_count() const {
  uint64_t count = 0;
  for (const Tensor& tensor : file_.tensors) count += tensor.rows() * tensor.columns();
  return count;
}

uint64_t Model::stored_bytes() const {
  uint64_t bytes = 0;
  for (const Tensor& tensor : file_.tensors) bytes += tensor.bytes();
  return bytes;
}

SlicedMatrix Model::embedding(ModelMemory& memory) const {
  const WeightReader weights(file_, hyperparameters_, memory);
  return weights.matrix("token_embd", hyperparameters_.width, hyperparameters_.vocabulary);
}

Layer Model::layer(int index, ModelMemory& memory) const {
  return architecture_->layer(WeightReader(file_, hyperparameters_, memory, fmt::format("blk.{}.", index)));
}

OutputHead Model::output_head(ModelMemory& memory) const {
  const WeightReader weights(file_, hyperparameters_, memory);
  const RmsNorm norm = weights.norm("output_norm", hyperparameters_.width);
  if (has_tied_output()) return {norm, {embedding(memory)}};
  return {norm, weights.linear("output", hyperparameters_.width, hyperparameters_.vocabulary)};
}

Activations Model::activations(ModelMemory& memory) const {
  return {.q = memory.activations(hyperparameters_.query_width()),
          .k = memory.activations(hyperparameters_.kv_width()),
          .v = memory.activations(hyperparameters_.kv_width()),
          .attended = memory.activations(hyperparameters_.query_width()),
          .hidden = memory.activations(hyperparameters_.feed_forward_width)};
}

}  // namespace trivet
