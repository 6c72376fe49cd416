#include "models/model.h"

#include <set>
#include <utility>

#include "base/comma_list.h"
#include "base/fail.h"
#include "base/printable.h"
#include "models/loading/text_model.h"

namespace trivet {
namespace {

const Architecture& find_architecture(const ModelFile& file) {
  const auto& name = file.metadata.get<std::string>("general.architecture");
  std::string known;
  for (const Architecture& architecture : kArchitectures) {
    if (architecture.name == name) return architecture;
    add_to_list(known, architecture.name);
  }
  fail("the model's architecture '{}' is not supported; use a model of one of these: {}", name, known);
}

/// Holds nothing, and notes which tensors a model asks for.
class TensorRoll final : public ModelMemory {
 public:
  bool contains(const Tensor& tensor) const { return asked_.contains(&tensor); }

  StepLimits limits() const override { return {1, 1, 1, 1}; }
  int max_slice_rows(const TensorPart& part) const override { return part.rows(); }
  SlicedMatrix matrix(const TensorPart& part, int /*slice_rows*/) override {
    asked_.insert(part.tensor);
    return {{nullptr, part.tensor->type, part.rows(), part.columns()}};
  }
  SlicedMatrix experts(const TensorPart& part, int slice_rows, int /*layer*/) override {
    return matrix(part, slice_rows);
  }
  const float* floats(const TensorPart& part) override {
    asked_.insert(part.tensor);
    return nullptr;
  }
  const std::byte* constant_bytes(std::span<const std::byte> /*bytes*/) override { return nullptr; }
  KvCache kv_cache(int /*kv_heads*/, int /*head_size*/) override { return {}; }
  KvCache window_cache(int /*kv_heads*/, int /*head_size*/) override { return {}; }
  std::byte* pages(size_t /*bytes*/) override { return nullptr; }
  State state(size_t /*bytes*/) override { return {}; }
  std::byte* scratch(std::string_view /*name*/, size_t /*bytes*/) override { return nullptr; }

 private:
  std::set<const Tensor*> asked_;
};

}  // namespace

Model::Model(ModelFile file, const ModelOptions& options)
    : file_(text_model(std::move(file))), architecture_(&find_architecture(file_)) {
  Settings settings(file_.metadata, architecture_->name);
  hyperparameters_ = read_hyperparameters(settings, file_);
  hyperparameters_.fuses_hyper_connections = options.fuses_hyper_connections;
  build_layer_ = architecture_->read(settings, file_, hyperparameters_);
  settings.refuse_unread();
  check_tensors();
}

void Model::check_tensors() const {
  TensorRoll roll;
  embedding(roll);
  for (int index = 0; index < hyperparameters_.layers; ++index) layer(index, roll);
  output_head(roll);
  for (const Tensor& tensor : file_.tensors) {
    if (roll.contains(tensor)) continue;
    if (tensor.name == kRopeDivisorsTensor && hyperparameters_.rotation.has_divisors) continue;
    fail(
        "tensor {} is not supported in a {} model, and ignoring it could give wrong results; use another "
        "model or file",
        printable(tensor.name), architecture());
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

Layer Model::layer(int index, ModelMemory& memory, const Shard& shard) const {
  return build_layer_(WeightReader(file_, hyperparameters_, memory, index, shard));
}

OutputHead Model::output_head(ModelMemory& memory) const {
  const WeightReader weights(file_, hyperparameters_, memory);
  const RmsNorm norm = weights.norm("output_norm", hyperparameters_.width);
  if (has_tied_output())
    return {norm, {embedding(memory), weights.bias("output", hyperparameters_.vocabulary)}};
  return {norm, weights.linear("output", hyperparameters_.width, hyperparameters_.vocabulary)};
}

}  // namespace trivet
