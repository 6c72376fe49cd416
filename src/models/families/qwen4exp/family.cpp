// Qwen3.8-Flash-Next: Qwen3.5's delta nets and experts, on gated residual streams. Its attention is sparse,
// and one layer adds embeddings of n-grams.
#include "models/family.h"

#include "models/blocks/decoder.h"
#include "models/blocks/gated_delta_net.h"
#include "models/blocks/mixture_of_experts.h"
#include "models/blocks/stream_expansion.h"
#include "models/families/qwen4exp/gated_residual.h"
#include "models/families/qwen4exp/import.h"
#include "models/families/qwen4exp/ngram_layer.h"
#include "models/families/qwen4exp/sparse_attention.h"

namespace trivet::qwen4exp {
namespace {

Network read_network(const ModelSource& source) {
  Settings& settings = source.settings;
  const Streams streams = read_streams(source);
  const NgramLayer::Spec ngrams = NgramLayer::read_spec(source);
  const auto attention = SparseAttention::read_specs(source);
  GatedDeltaNet::Spec delta_net = GatedDeltaNet::read_spec(settings);
  delta_net.norms_input = false;
  delta_net.output_gate = Activation::Function::Sigmoid;
  const auto experts = MixtureOfExperts::read_specs(
      source, {.shared_width = settings.integer("expert_shared_feed_forward_length", 1, kMaxWidth),
               .has_shared_expert_gate = true,
               .norm = ""});
  // A layer's tensors say which kind it is.
  for (const std::string_view key : {"full_attention_interval", "attention.recurrent_layers"})
    settings.ignore(key);
  settings.ignore("feed_forward_length");
  settings.ignore(kRopeFinetunedKey);

  const auto layer = [=](const WeightReader& weights) {
    Blocks blocks{std::make_shared<ReadStreams>(weights, streams, "hc_attn"),
                  weights.find("attn_output.weight") != nullptr
                      ? write_streams(SparseAttention(weights, attention[weights.layer()]), weights, streams)
                      : write_streams(GatedDeltaNet(weights, delta_net), weights, streams),
                  std::make_shared<ReadStreams>(weights, streams, "hc_ffn"),
                  write_streams(MixtureOfExperts(weights, experts[weights.layer()]), weights, streams)};
    if (weights.layer() == ngrams.layer)
      blocks.insert(blocks.begin(), std::make_shared<NgramLayer>(weights, streams, ngrams));
    return blocks;
  };
  Network network = decoder(source.sizes, layer, /*final_norm=*/"");
  network.carried_widths = streams.carried_widths();
  network.input = chain(network.input, single_block<StreamExpansion>(streams.count));
  for (auto& [output, head] : network.heads)
    head.build = chain(single_block<ReadStreams>(streams, "output_hc"), head.build);
  return network;
}

}  // namespace

Family family() {
  return {.architectures = {{.name = "qwen4exp", .read = read_network, .pre_tokenizer = "qwen35"}},
          .hf_classes = {hf_class()}};
}

}  // namespace trivet::qwen4exp
