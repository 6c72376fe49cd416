// LFM2 and LFM2.5: Qwen3's layer, but most layers have a gated short convolution in place of attention. The
// larger models have experts after a few dense layers.

#include "models/family.h"

#include <fmt/format.h>

#include "models/blocks/decoder.h"
#include "models/blocks/feed_forward.h"
#include "models/blocks/mixture_of_experts.h"
#include "models/blocks/residual.h"
#include "models/blocks/self_attention.h"
#include "models/families/lfm2/import.h"
#include "models/families/lfm2/short_conv.h"
#include "models/import/repairs.h"

namespace trivet::lfm2 {
namespace {

/// The layers from `dense_layers` on have experts.
Network read_layers(const ModelSource& source, int dense_layers,
                    const std::vector<MixtureOfExperts::Spec>& experts) {
  const auto attention = read_attention(source, {.norms_heads = true}, {.base = 1e6F});
  const auto inner_widths = source.widths("feed_forward_length");
  const int conv_width = source.settings.integer("shortconv.l_cache", 2, Conv::kMaxWidth);
  source.settings.ignore(kRopeFinetunedKey);
  const auto build_layer = [=](const WeightReader& weights) {
    const int layer = weights.layer();
    return Blocks{attention[layer].kv_heads == 0 ? residual(ShortConv(weights, conv_width))
                                                 : residual(SelfAttention(weights, attention[layer])),
                  layer < dense_layers ? residual(FeedForward(weights, {inner_widths[layer]}))
                                       : residual(MixtureOfExperts(weights, experts[layer]))};
  };
  return decoder(source.sizes, build_layer, /*final_norm=*/"token_embd_norm");
}

Network read_dense(const ModelSource& source) { return read_layers(source, source.sizes.layers, {}); }

Network read_moe(const ModelSource& source) {
  const int dense_layers = source.settings.integer("leading_dense_block_count", 0, source.sizes.layers, 0);
  const bool has_choice_bias =
      source.settings.file().find(fmt::format("blk.{}.exp_probs_b.bias", dense_layers)) != nullptr;
  return read_layers(source, dense_layers,
                     MixtureOfExperts::read_specs(source, {.gating = MixtureOfExperts::Gating::Sigmoid,
                                                           .has_choice_bias = has_choice_bias}));
}

/// Early files have the final norm under its usual name, and may state config.json's width, before it is cut.
void repair_early_file(ModelFile& model) {
  if (model.find("output_norm.weight") == nullptr) return;
  if (const Tensor* gate = model.find("blk.0.ffn_gate.weight"))
    model.metadata.set(model.key("feed_forward_length"), gate->rows());
  rename_endings(model, "output_norm.weight", "token_embd_norm.weight");
}

}  // namespace

Family family() {
  return {.architectures = {{.name = "lfm2", .read = read_dense, .pre_tokenizer = "lfm2"},
                            {.name = "lfm2moe", .read = read_moe, .pre_tokenizer = "lfm2"}},
          .hf_classes = hf_classes(),
          .repairs = {{"lfm2", repair_early_file}, {"lfm2moe", repair_early_file}}};
}

}  // namespace trivet::lfm2
