#include "models/model.h"

#include <utility>

#include "base/comma_list.h"
#include "base/fail.h"
#include "base/printable.h"
#include "models/families/registry.h"
#include "models/import/mtp_block.h"
#include "models/import/sibling_scales.h"
#include "models/import/text_model.h"
#include "models/weights/needs_recorder.h"

namespace trivet {
namespace {

const Architecture& architecture_of(const ModelFile& file) {
  const auto& name = file.metadata.get<std::string>("general.architecture");
  if (const Architecture* found = find_architecture(name)) return *found;
  std::string known;
  for (const Family& family : families()) {
    for (const Architecture& architecture : family.architectures) add_to_list(known, architecture.name);
  }
  fail("the model's architecture '{}' is not supported; use a model of one of these: {}", name, known);
}

}  // namespace

Model::Model(ModelFile file, const ModelOptions& options)
    : mtp_block_(mtp_block_of(file)), file_(text_model(std::move(file))) {
  read_network(architecture_of(file_), options);
}

Model::Model(ModelFile file, const Architecture& architecture, const ModelOptions& options)
    : mtp_block_(mtp_block_of(file)), file_(text_model(std::move(file))) {
  read_network(architecture, options);
}

void Model::read_network(const Architecture& architecture, const ModelOptions& options) {
  options_ = options;
  architecture_ = architecture.name;
  Settings settings(file_, architecture_);
  hyperparameters_ = read_hyperparameters(settings);
  network_ = architecture.read({settings, hyperparameters_, options});
  settings.refuse_unread();

  NeedsRecorder recorder;
  input(recorder);
  for (int index = 0; index < hyperparameters_.layers; ++index) {
    recorder.begin_layer(index);
    layer(index, recorder);
  }
  // Logits come first.
  for (const auto& entry : network_.heads) {
    head(entry.first, recorder);
    recorder.stop_counting_reads();
  }
  needs_ = recorder.needs();
  commits_all_state_ = recorder.commits_all_state();
  for (const Tensor& tensor : file_.tensors) {
    if (recorder.was_asked_for(tensor) || settings.has_read(tensor)) continue;
    fail(
        "tensor {} is not supported in a {} model, and ignoring it could give wrong results; use another "
        "model or file",
        printable(tensor.name), architecture_);
  }
  try {
    set_draft_head(std::exchange(mtp_block_, {}));
  } catch (const Error& error) {
    draft_head_obstacle_ = error.what();
  }
}

void Model::read_draft_head(const ModelFile& file) {
  const auto architecture = file.metadata.get_or<std::string>("general.architecture", "");
  if (architecture != architecture_)
    fail("{} belongs to a {} model, and not a {}", file.path.string(), printable(architecture),
         architecture_);
  set_draft_head(mtp_block_of(file));
}

void Model::set_draft_head(ModelFile block) {
  if (!network_.draft_head) fail("Trivet has no MTP head for a {} model", architecture_);
  const int layer = hyperparameters_.layers;
  if (block.tensors.empty() || block.tensors.front().layer() != layer)
    fail("{} has no MTP block after layer {}", block.path.string(), layer - 1);
  fold_sibling_scales(block);
  block.index_tensors();

  NeedsRecorder recorder;
  network_.draft_head({file_, hyperparameters_, recorder}, {block, hyperparameters_, recorder, layer});
  for (const Tensor& tensor : block.tensors) {
    if (!recorder.was_asked_for(tensor))
      fail("tensor {} is not supported in an MTP block", printable(tensor.name));
  }
  const ModelNeeds& own = recorder.needs();
  needs_.formats.insert(own.formats.begin(), own.formats.end());
  needs_.expert_formats.insert(own.expert_formats.begin(), own.expert_formats.end());
  guess_cost_ = static_cast<float>(own.bytes_per_token / needs_.bytes_per_token);
  mtp_block_ = std::move(block);
  draft_head_obstacle_.clear();
}

std::shared_ptr<const DraftHead> Model::draft_head(ModelMemory& memory) const {
  return network_.draft_head({file_, hyperparameters_, memory},
                             {mtp_block_, hyperparameters_, memory, hyperparameters_.layers});
}

const Head& Model::find_head(Output output) const {
  const auto found = network_.heads.find(output);
  if (found != network_.heads.end()) return found->second;
  if (!network_.pooling) fail("a {} model does not give this kind of output", architecture_);
  fail("this {} model is {}, and generates no text; use it with 'trivet embed' or 'trivet serve'",
       architecture_, network_.pooling->task == Pooling::Task::Embed ? "an embedder" : "a reranker");
}

int Model::next_cut(int layer) const {
  while (needs_.joined_layers.contains(layer)) ++layer;
  return layer;
}

int Model::nearest_cut(int layer) const {
  int earlier = layer;
  while (needs_.joined_layers.contains(earlier)) --earlier;
  return layer - earlier < next_cut(layer) - layer ? earlier : next_cut(layer);
}

uint64_t Model::parameter_count() const {
  uint64_t count = 0;
  for (const Tensor& tensor : file_.tensors) count += tensor.rows() * tensor.columns();
  return count;
}

uint64_t Model::stored_bytes() const {
  uint64_t bytes = 0;
  for (const Tensor& tensor : file_.tensors)
    bytes += row_bytes(file_type_of(tensor.type), tensor.columns()) * tensor.rows();
  return bytes;
}

Blocks Model::input(ModelMemory& memory) const { return network_.input({file_, hyperparameters_, memory}); }

Blocks Model::layer(int index, ModelMemory& memory, const Shard& shard) const {
  return network_.layer({file_, hyperparameters_, memory, index, shard});
}

Blocks Model::head(Output output, ModelMemory& memory) const {
  return find_head(output).build({file_, hyperparameters_, memory});
}

}  // namespace trivet
