// DeepSeek-V4: compressed attention and a mixture of experts, joined by hyper-connections.
#include "models/family.h"

#include <memory>
#include <utility>

#include "models/blocks/decoder.h"
#include "models/blocks/residual.h"
#include "models/blocks/stream_expansion.h"
#include "models/families/deepseek4/attention.h"
#include "models/families/deepseek4/hyper_connection.h"

namespace trivet::deepseek4 {
namespace {

/// hidden = f(hidden). The next hyper-connection adds that to the residual streams.
template <Sublayer F>
class InPlace final : public Block {
 public:
  explicit InPlace(F sublayer) : sublayer_(std::move(sublayer)) {}

  void forward(const Pass& pass) const override { sublayer_.forward(pass, {pass.hidden}); }
  bool mixes_tokens() const override { return F::kMixesTokens; }
  bool needs_host() const override { return sublayer_needs_host(sublayer_); }

 private:
  F sublayer_;
};

Blocks build_layer(const WeightReader& weights, const Config& config) {
  using Place = HyperConnection::Place;
  const int width = weights.hyperparameters().width;
  return {std::make_shared<HyperConnection>(weights, config.streams,
                                            weights.layer() == 0 ? Place::First : Place::Between, "hc_attn",
                                            weights.norm("attn_norm", width)),
          std::make_shared<InPlace<Attention>>(Attention(weights, config.attention)),
          std::make_shared<HyperConnection>(weights, config.streams, Place::Between, "hc_ffn",
                                            weights.norm("ffn_norm", width)),
          std::make_shared<InPlace<MixtureOfExperts>>(
              MixtureOfExperts(weights, config.experts[weights.layer()]))};
}

Network read_network(const ModelSource& source) {
  const Config config = read_config(source);
  Network network =
      decoder(source.sizes, [=](const WeightReader& weights) { return build_layer(weights, config); });
  network.carried_widths = stream_widths(config.streams, source.sizes.width);
  network.row_split_obstacle = "its compressed attention cannot be divided among devices";

  network.input = chain(network.input, single_block<StreamExpansion>(config.streams.count));
  const BlockBuilder merge_streams =
      single_block<HyperConnection>(config.streams, HyperConnection::Place::Last, "output_hc");
  for (auto& [output, head] : network.heads) head.build = chain(merge_streams, head.build);
  return network;
}

}  // namespace

Family family() {
  return {.architectures = {{.name = "deepseek4", .read = read_network, .pre_tokenizer = "deepseek-v3"}}};
}

}  // namespace trivet::deepseek4
