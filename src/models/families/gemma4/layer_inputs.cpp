#include "models/families/gemma4/layer_inputs.h"

#include <array>
#include <cmath>
#include <numbers>

namespace trivet::gemma4 {
namespace {

constexpr std::array kRootOfHalf{1 / std::numbers::sqrt2_v<float>};

}  // namespace

int read_layer_input_width(const ModelSource& source) {
  return source.settings.integer("embedding_length_per_layer_input", 0, kMaxWidth / source.sizes.layers, 0);
}

LayerInputs::LayerInputs(const WeightReader& weights, int width)
    : layers_(weights.hyperparameters().layers),
      width_(width),
      table_(weights.matrix("per_layer_token_embd", layers_ * width, weights.hyperparameters().vocabulary, {},
                            {MatrixUse::Kind::Table})),
      projection_(weights.linear("per_layer_model_proj", weights.hyperparameters().width, layers_ * width)),
      norm_(weights.norm("per_layer_proj_norm", width)),
      root_of_half_(weights.memory().constants(kRootOfHalf)),
      embeddings_(weights.memory().activations("layer embeddings", layers_ * width)),
      padding_ids_(reinterpret_cast<const int32_t*>(weights.memory().activations("padding ids", 1))) {
  // Dividing a norm's input by the root of a number is the same as multiplying its epsilon by that number.
  norm_.epsilon *= static_cast<float>(weights.hyperparameters().width);
}

void LayerInputs::forward(const Pass& pass) const {
  float* inputs = pass.carried(0);
  project(*pass.ops, {pass.hidden, pass.tokens}, projection_, {inputs});
  normalize(*pass.ops, {inputs, pass.tokens * layers_, norm_}, width_, {inputs}, root_of_half_);
  embed(*pass.ops, table_, pass.has_input_rows ? padding_ids_ : pass.ids, pass.tokens, embeddings_);
  pass.ops->pointwise({.x = embeddings_,
                       .rows = pass.tokens,
                       .columns = layers_ * width_,
                       .scale = std::sqrt(static_cast<float>(width_) / 2),
                       .out = inputs,
                       .accumulate = true});
}

LayerInputGate::LayerInputGate(const WeightReader& weights, int width, const float* stream_scale)
    : sizes_(weights.hyperparameters()),
      layer_(weights.layer()),
      width_(width),
      gate_(weights.linear("inp_gate", sizes_.width, width)),
      output_(weights.linear("proj", width, sizes_.width)),
      norm_(weights.norm("post_norm", sizes_.width)),
      stream_scale_(stream_scale),
      gated_(weights.memory().activations("gated layer input", width)),
      result_(weights.memory().activations("sublayer result", sizes_.width)) {}

void LayerInputGate::forward(const Pass& pass) const {
  project(*pass.ops, {pass.hidden, pass.tokens}, gate_, {gated_});
  pass.ops->pointwise({.x = gated_,
                       .rows = pass.tokens,
                       .columns = width_,
                       .activation = {Activation::Function::GeluTanh},
                       .times = pass.carried(0) + ptrdiff_t{layer_} * width_,
                       .out = gated_,
                       .times_stride = sizes_.layers * width_});
  project(*pass.ops, {gated_, pass.tokens}, output_, {result_});
  normalize(*pass.ops, {result_, pass.tokens, norm_}, sizes_.width, {pass.hidden, /*accumulate=*/true},
            stream_scale_);
}

}  // namespace trivet::gemma4
