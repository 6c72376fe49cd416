#include "models/families/lfm2/short_conv.h"

namespace trivet::lfm2 {

ShortConv::ShortConv(const WeightReader& weights, int conv_width) {
  const int width = weights.hyperparameters().width;
  const Range own = weights.shard().of(width, weights.column_granule("shortconv.out_proj"));
  channels_ = own.count;
  if (channels_ == 0) return;
  ModelMemory& memory = weights.memory();
  memory.declare(OpFamily::Recurrent);

  const FusablePart part{"shortconv.in_proj", width, {own}};
  norm_ = weights.norm("attn_norm", width);
  inputs_ = weights.fusable_linears(part.name, width, {part, part, part});
  b_ = memory.activations("input gates", width);
  c_ = memory.activations("output gates", width);
  x_ = memory.activations("attended", width);
  conv_ = CausalConv(weights, {"shortconv.conv", conv_width, width, {own}, /*silu=*/false}, x_);
  scratch_ = memory.scratch("convolution", conv_.scratch_bytes(memory.limits()));
  output_ = weights.linear("shortconv.out_proj", width, width, {.columns = {own}});
}

void ShortConv::multiply(const Pass& pass, const float* factors) const {
  pass.ops->pointwise({.x = x_, .rows = pass.tokens, .columns = channels_, .times = factors, .out = x_});
}

void ShortConv::forward(const Pass& pass, Destination out) const {
  // A row split may leave a device nothing.
  if (channels_ == 0) return;
  project(*pass.ops, {pass.hidden, pass.tokens, norm_},
          {{&inputs_.at(0), b_}, {&inputs_.at(1), c_}, {&inputs_.at(2), x_}});
  multiply(pass, b_);
  conv_.forward(pass, scratch_);
  multiply(pass, c_);
  project(*pass.ops, {x_, pass.tokens}, output_, out);
}

}  // namespace trivet::lfm2
