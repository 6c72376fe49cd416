#include "models/blocks/pooling_head.h"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "base/fail.h"
#include "models/settings/pooling_keys.h"

namespace trivet {
namespace {

struct HeadMatrix {
  std::string_view name;
  int outputs = 0;
};

/// It works on each token, and the pooling comes later. That is the same as pooling first, since only BERT's
/// pooler is not affine, and that reads a single token.
class PoolingHead final : public Block {
 public:
  PoolingHead(const WeightReader& weights, std::string_view norm, const std::vector<HeadMatrix>& matrices)
      : width_(weights.hyperparameters().width),
        norm_(norm.empty() ? RmsNorm{} : weights.norm(norm, width_)) {
    for (int inputs = width_; const auto& [name, outputs] : matrices) {
      const bool is_last = layers_.size() + 1 == matrices.size();
      layers_.push_back({weights.linear(name, inputs, outputs), outputs, name == kPooler,
                         is_last ? nullptr : weights.memory().activations(name, outputs)});
      inputs = outputs;
    }
  }

  void forward(const Pass& pass) const override {
    Input input{pass.hidden, pass.tokens, norm_};
    if (layers_.empty() && norm_.weight != nullptr) {
      normalize(*pass.ops, input, width_, {pass.output});
    } else if (layers_.empty()) {
      pass.ops->pointwise({.x = pass.hidden, .rows = pass.tokens, .columns = width_, .out = pass.output});
    }
    for (const Layer& layer : layers_) {
      float* out = layer.out != nullptr ? layer.out : pass.output;
      project(*pass.ops, input, layer.linear, {out});
      if (layer.has_tanh) {
        pass.ops->pointwise({.x = out,
                             .rows = pass.tokens,
                             .columns = layer.outputs,
                             .activation = {Activation::Function::Tanh},
                             .out = out});
      }
      input = {out, pass.tokens};
    }
  }

 private:
  struct Layer {
    Linear linear;
    int outputs;
    bool has_tanh;
    float* out;  ///< null in the last
  };

  int width_;
  RmsNorm norm_;
  std::vector<Layer> layers_;
};

const Tensor* find_head_matrix(const ModelSource& source, std::string_view name) {
  return source.settings.file().find(fmt::format("{}.weight", name));
}

std::vector<HeadMatrix> read_head_matrices(const ModelSource& source, Pooling::Task task) {
  std::vector<HeadMatrix> matrices;
  for (const std::string_view name :
       task == Pooling::Task::Embed ? kDenseMatrices : std::array{kPooler, kRankingHead}) {
    if (const Tensor* tensor = find_head_matrix(source, name))
      matrices.push_back({name, static_cast<int>(std::min<int64_t>(tensor->rows(), kMaxWidth))});
    // The tensors' shapes say the same.
    for (const std::string_view side : {"in", "out"})
      source.settings.ignore(fmt::format("{}_feat_{}", name, side));
  }
  return matrices;
}

void check_ranking_head(const ModelSource& source, Pooling::Tokens ranked) {
  const Tensor* head = find_head_matrix(source, kRankingHead);
  if (head == nullptr)
    source.settings.refuse(kPoolingKey, "asks for ranking, but the file has no ranking head");
  // An encoder gives a score. A decoder gives its logits for "yes" and "no".
  if (head->rows() != (ranked == Pooling::Tokens::First ? 1 : 2))
    fail("the model is a classifier with {} labels, and no reranker; use another model", head->rows());
  if (ranked == Pooling::Tokens::First && find_head_matrix(source, kPooler) == nullptr) {
    fail(
        "the file lacks the reranker's pooler, cls.weight, which llama.cpp's converter leaves out of BERT "
        "models, "
        "so its scores would be wrong; use the model's Hugging Face folder, or 'trivet quantize' that");
  }
  source.settings.ignore(kLabelsKey);
}

}  // namespace

std::optional<Pooling> read_pooling(const ModelSource& source, Pooling::Tokens ranked) {
  const bool has_head = find_head_matrix(source, kRankingHead) != nullptr;
  const auto type = static_cast<PoolingType>(
      source.settings.integer(kPoolingKey, 0, static_cast<int>(PoolingType::Rank), /*fallback=*/0));
  if (type == PoolingType::Rank || has_head) {
    check_ranking_head(source, ranked);
    return Pooling{.task = Pooling::Task::Rerank, .tokens = ranked};
  }
  if (type == PoolingType::None) return std::nullopt;
  source.settings.ignore(kLabelsKey);
  if (type == PoolingType::Mean) return Pooling{.tokens = Pooling::Tokens::Mean};
  return Pooling{.tokens = type == PoolingType::First ? Pooling::Tokens::First : Pooling::Tokens::Last};
}

Pooling read_encoder_pooling(const ModelSource& source) {
  std::optional<Pooling> pooling = read_pooling(source, Pooling::Tokens::First);
  if (!pooling) {
    fail(
        "the model does not say how its tokens are pooled into a vector; use a sentence-transformers folder, "
        "with its modules.json, or a GGUF file that was converted from one");
  }
  pooling->is_bidirectional = true;
  return *pooling;
}

void end_with_pooling(Network& network, const ModelSource& source, const Pooling& pooling,
                      std::string_view final_norm) {
  const std::vector<HeadMatrix> matrices = read_head_matrices(source, pooling.task);
  const int width = matrices.empty() ? source.sizes.width : matrices.back().outputs;
  network.heads = {{Output::Embedding, {width, single_block<PoolingHead>(final_norm, matrices)}}};
  network.pooling = pooling;
  // A file may keep the output matrix of the language model that it was trained from.
  source.settings.tensor("output.weight");
}

}  // namespace trivet
