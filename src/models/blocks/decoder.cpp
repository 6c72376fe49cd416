#include "models/blocks/decoder.h"

#include <memory>
#include <utility>

namespace trivet {
namespace {

class TokenEmbedding final : public Block {
 public:
  explicit TokenEmbedding(const WeightReader& weights) {
    const Hyperparameters& sizes = weights.hyperparameters();
    table_ = weights.linear_without_bias("token_embd", sizes.width, sizes.vocabulary, {},
                                         {MatrixUse::Kind::Table});
  }

  void forward(const Pass& pass) const override {
    if (pass.has_input_rows) return;
    embed(*pass.ops, table_, pass.ids, pass.tokens, pass.hidden);
  }

 private:
  Linear table_;
};

class LogitsHead final : public Block {
 public:
  LogitsHead(const WeightReader& weights, std::string_view norm) {
    const Hyperparameters& sizes = weights.hyperparameters();
    const bool is_tied = weights.find("output.weight") == nullptr;
    if (!norm.empty()) norm_ = weights.norm(norm, sizes.width);
    output_ = weights.linear_without_bias(is_tied ? "token_embd" : "output", sizes.width, sizes.vocabulary);
    output_.bias = weights.bias("output", sizes.vocabulary);
  }

  void forward(const Pass& pass) const override {
    project(*pass.ops, {pass.hidden, pass.tokens, norm_}, output_, {pass.output});
  }

 private:
  RmsNorm norm_;
  Linear output_;
};

class HiddenStatesHead final : public Block {
 public:
  HiddenStatesHead(const WeightReader& weights, std::string_view norm)
      : width_(weights.hyperparameters().width),
        norm_(norm.empty() ? RmsNorm{} : weights.norm(norm, width_)) {}

  void forward(const Pass& pass) const override {
    if (norm_.weight != nullptr)
      return normalize(*pass.ops, {pass.hidden, pass.tokens, norm_}, width_, {pass.output});
    pass.ops->pointwise({.x = pass.hidden, .rows = pass.tokens, .columns = width_, .out = pass.output});
  }

 private:
  int width_;
  RmsNorm norm_;
};

}  // namespace

Network decoder(const Hyperparameters& sizes, BlockBuilder layer, std::string_view final_norm) {
  return {.input = single_block<TokenEmbedding>(),
          .layer = std::move(layer),
          .heads = {{Output::Logits, {sizes.vocabulary, single_block<LogitsHead>(final_norm)}},
                    {Output::HiddenStates, {sizes.width, single_block<HiddenStatesHead>(final_norm)}}}};
}

}  // namespace trivet
