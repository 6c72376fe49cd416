// BERT, which in GGUF includes XLM-RoBERTa, and nomic-bert: encoders with a LayerNorm after each residual
// sum. nomic-bert has RoPE in place of a position table, and SwiGLU in place of GELU.
#include "models/family.h"

#include "models/blocks/decoder.h"
#include "models/blocks/feed_forward.h"
#include "models/blocks/layer_norm.h"
#include "models/blocks/pooling_head.h"
#include "models/blocks/residual.h"
#include "models/blocks/self_attention.h"
#include "models/families/bert/import.h"

namespace trivet::bert {
namespace {

constexpr int kMaxSegments = 1024;

/// hidden += table[the token's position, or its segment]
class AddedEmbedding final : public Block {
 public:
  enum class Index : uint8_t { Position, Segment };

  AddedEmbedding(const WeightReader& weights, Index index, int rows)
      : index_(index),
        width_(weights.hyperparameters().width),
        table_(weights.matrix(index == Index::Position ? "position_embd" : "token_types", width_, rows, {},
                              {MatrixUse::Kind::Table})),
        rows_(weights.memory().activations("added embedding", width_)) {}

  void forward(const Pass& pass) const override {
    embed(*pass.ops, table_, index_ == Index::Position ? pass.batch.positions : pass.segments, pass.tokens,
          rows_);
    pass.ops->pointwise(
        {.x = rows_, .rows = pass.tokens, .columns = width_, .out = pass.hidden, .accumulate = true});
  }

 private:
  Index index_;
  int width_;
  SlicedMatrix table_;
  float* rows_;
};

Network read_encoder(const ModelSource& source, const RopeDefaults& rope, const FeedForward::Spec& common) {
  const auto attention =
      read_attention(source, {.mask = AttentionSpec::Mask::Encoder, .norms_input = false}, rope);
  if (attention.front().window > 0) source.settings.refuse("attention.sliding_window", "is not supported");
  const auto inner_widths = source.widths("feed_forward_length");
  Network network = decoder(source.sizes, [=](const WeightReader& weights) {
    FeedForward::Spec feed_forward = common;
    feed_forward.inner_width = inner_widths[weights.layer()];
    return Blocks{residual(SelfAttention(weights, attention[weights.layer()])),
                  std::make_shared<LayerNorm>(weights, "attn_output_norm"),
                  residual(FeedForward(weights, feed_forward)),
                  std::make_shared<LayerNorm>(weights, "layer_output_norm")};
  });

  const auto add_table = [&](AddedEmbedding::Index index, int rows) {
    network.input = chain(network.input, single_block<AddedEmbedding>(index, rows));
  };
  const Tensor* segments = source.settings.file().find("token_types.weight");
  if (segments != nullptr)
    add_table(AddedEmbedding::Index::Segment,
              static_cast<int>(std::min<int64_t>(segments->rows(), kMaxSegments)));
  if (!rope.rotates) add_table(AddedEmbedding::Index::Position, source.sizes.trained_context);
  network.input = chain(network.input, single_block<LayerNorm>("token_embd_norm"));

  Pooling pooling = read_encoder_pooling(source);
  pooling.has_segments = segments != nullptr && segments->rows() > 1;
  end_with_pooling(network, source, pooling, /*final_norm=*/"");
  return network;
}

Network read_bert(const ModelSource& source) {
  return read_encoder(source, {.rotates = false},
                      {.norm = "", .activation = {Activation::Function::Gelu}, .is_gated = false});
}

Network read_nomic_bert(const ModelSource& source) {
  return read_encoder(source, {.base = kNomicRopeBase}, {.norm = ""});
}

}  // namespace

Family family() {
  return {.architectures = {{"bert", read_bert}, {"nomic-bert", read_nomic_bert}},
          .hf_classes = hf_classes()};
}

}  // namespace trivet::bert
