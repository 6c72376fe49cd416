#include "models/blocks/mtp_head.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "models/blocks/causal_conv.h"

namespace trivet {
namespace {

void run_blocks(std::span<const BlockPtr> blocks, const Pass& pass) {
  for (const BlockPtr& block : blocks) {
    block->forward(pass);
    block->resume(pass);
  }
}

class MtpHead final : public DraftHead {
 public:
  MtpHead(const WeightReader& model, const WeightReader& own, Blocks embedding, Blocks layer)
      : width_(model.hyperparameters().width),
        embedding_(std::move(embedding)),
        layer_(std::move(layer)),
        model_norm_(model.norm("output_norm", width_)),
        embedding_norm_(own.norm("nextn.enorm", width_)),
        state_norm_(own.norm("nextn.hnorm", width_)),
        head_norm_(own.find("nextn.shared_head_norm.weight") != nullptr
                       ? own.norm("nextn.shared_head_norm", width_)
                       : model_norm_),
        join_(own.linear("nextn.eh_proj", 2 * width_, width_)),
        output_(model.linear(model.find("output.weight") != nullptr ? "output" : "token_embd", width_,
                             model.hyperparameters().vocabulary)),
        states_(own.memory().activations("MTP states", width_)),
        joined_(own.memory().activations("MTP input", 2 * width_)),
        guessed_states_(own.memory().tentative_rows(width_)),
        delay_(CausalConv::delay(own.memory(), width_, states_)),
        scratch_(own.memory().scratch("MTP delay", delay_.scratch_bytes(own.memory().limits()))) {}

  void follow(const Pass& pass) const override {
    normalize(*pass.ops, {pass.hidden, pass.tokens, model_norm_}, width_, {states_});
    delay_.forward(pass, scratch_);
    join(pass, states_);
    // Only the layer's cache is wanted.
    const auto mixes_tokens = [](const BlockPtr& block) { return block->mixes_tokens(); };
    run_blocks({layer_.begin(), std::find_if(layer_.rbegin(), layer_.rend(), mixes_tokens).base()}, pass);
  }

  void guess(const Pass& pass, bool is_first) const override {
    if (is_first) delay_.read_oldest_inputs(pass, guessed_states_);
    join(pass, guessed_states_);
    run_blocks(layer_, pass);
    normalize(*pass.ops, {pass.hidden, pass.tokens, head_norm_}, width_, {guessed_states_});
    project(*pass.ops, {guessed_states_, pass.tokens}, output_, {pass.output});
  }

 private:
  /// Puts the layer's input in Pass::hidden, and overwrites `states`.
  void join(Pass pass, float* states) const {
    const auto put = [&](float* rows, const RmsNorm& norm, int column) {
      normalize(*pass.ops, {rows, pass.tokens, norm}, width_, {rows});
      pass.ops->pointwise({.x = rows,
                           .rows = pass.tokens,
                           .columns = width_,
                           .out = joined_ + column,
                           .out_stride = 2 * width_});
    };
    // The rows that a caller gave are gone by now. Such tokens have no embedding, and keep the hidden state.
    pass.has_input_rows = false;
    run_blocks(embedding_, pass);
    put(pass.hidden, embedding_norm_, 0);
    put(states, state_norm_, width_);
    project(*pass.ops, {joined_, pass.tokens}, join_, {pass.hidden});
  }

  int width_;
  Blocks embedding_;
  Blocks layer_;
  RmsNorm model_norm_;
  RmsNorm embedding_norm_;
  RmsNorm state_norm_;
  RmsNorm head_norm_;
  Linear join_;
  Linear output_;
  float* states_;
  float* joined_;
  /// For each sequence, the h of its next guess.
  float* guessed_states_;
  CausalConv delay_;
  void* scratch_;
};

}  // namespace

DraftHeadBuilder mtp_head(BlockBuilder embedding, BlockBuilder layer) {
  return [embedding = std::move(embedding), layer = std::move(layer)](const WeightReader& model,
                                                                      const WeightReader& own) {
    return std::make_shared<const MtpHead>(model, own, embedding(model), layer(own));
  };
}

}  // namespace trivet
