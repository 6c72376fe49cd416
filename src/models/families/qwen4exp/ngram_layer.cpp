#include "models/families/qwen4exp/ngram_layer.h"

#include "models/blocks/causal_conv.h"

namespace trivet::qwen4exp {

NgramLayer::Spec NgramLayer::read_spec(const ModelSource& source) {
  constexpr std::string_view kLayersKey = "ple.layers";
  Settings& settings = source.settings;
  if (!settings.contains(kLayersKey)) return {};
  const int64_t layer = settings.integers(kLayersKey, 1).front();
  if (layer < 0 || layer >= source.sizes.layers) settings.refuse(kLayersKey, "names no layer of the model");
  return {static_cast<int>(layer), settings.integer("ple.conv_kernel", 2, Conv::kMaxWidth),
          std::make_shared<NgramTable>(settings)};
}

NgramLayer::NgramLayer(const WeightReader& weights, const Streams& streams, const Spec& spec)
    : streams_(streams),
      embeddings_(weights.memory().looked_up_rows(spec.table)),
      key_(weights.linear("ple_key", spec.table->width(), streams.total_width())),
      value_(weights.linear("ple_value", spec.table->width(), streams.width)),
      key_norm_(weights.norm("ple_norm_key", streams.total_width())),
      query_norm_(weights.norm("ple_norm_query", streams.total_width())),
      conv_norm_(weights.norm("ple_norm_conv", streams.total_width())),
      // It shares the scratch of the blocks that follow.
      normed_(weights.memory().activations("normed streams", streams.total_width())),
      keys_(weights.memory().activations("stream gates", streams.total_width())),
      values_(weights.memory().activations("sublayer result", streams.width)),
      conv_{
          .channels = streams.total_width(), .width = spec.conv_width, .dilation = spec.table->ngram_size()} {
  ModelMemory& memory = weights.memory();
  memory.declare(OpFamily::Recurrent);
  const State state = memory.state(sizeof(float) * conv_.cells() * conv_.channels);
  conv_.x = normed_;
  conv_.weight = memory.floats({&weights.tensor("ple_conv1d.weight", {conv_.width, conv_.channels})});
  conv_.state = reinterpret_cast<float*>(state.slots);
  conv_.slot_stride = slot_floats(state);
}

void NgramLayer::forward(const Pass& pass) const {
  HyperOps& ops = pass.ops->hyper();
  const StreamShape shape = streams_.shape(pass);
  float* logits = Streams::inject_logits(pass);
  DilatedConvOp conv = conv_;
  conv.batch = pass.batch;
  conv.out = Streams::values(pass);

  project(*pass.ops, {embeddings_, pass.tokens}, {{&key_, keys_}, {&value_, values_}});
  streams_.normalize(pass, keys_, key_norm_, keys_);
  streams_.normalize(pass, Streams::values(pass), query_norm_, normed_);
  ops.stream_score({shape, normed_, keys_, logits});
  ops.stream_inject(
      {.shape = shape, .x = values_, .logits = logits, .streams = conv.out, .accumulate = true});
  ops.stream_inject({.shape = shape, .x = values_, .logits = logits, .streams = normed_});
  streams_.normalize(pass, normed_, conv_norm_, normed_);
  pass.ops->recurrent().dilated_conv(conv);
}

}  // namespace trivet::qwen4exp
