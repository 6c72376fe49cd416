#include "models/families/deepseek4/compressor.h"

#include "models/blocks/entry_memory.h"
#include "models/families/deepseek4/config.h"

namespace trivet::deepseek4 {

Compressor::Compressor(const WeightReader& weights, const std::string& name, int size, int ratio,
                       const Rope& rope) {
  ModelMemory& memory = weights.memory();
  const int series = ratio == kSparseRatio ? 2 : 1;
  const int width = series * size;
  value_ = weights.linear(name + "_kv", weights.hyperparameters().width, width);
  score_ = weights.linear(name + "_gate", weights.hyperparameters().width, width);
  values_ = memory.activations("block values", width);
  scores_ = memory.activations("block scores", width);
  compress_ = {.series = series,
               .values = values_,
               .scores = scores_,
               .position_bias = memory.floats({&weights.tensor(name + "_ape.weight", {width, ratio})}),
               .norm = weights.norm(name + "_norm", size),
               .rope = rope,
               .entries = {.size = size, .ratio = ratio}};
  compress_ = with_memory(compress_, memory);
}

void Compressor::forward(const Pass& pass) const {
  CompressOp compress = compress_;
  compress.batch = pass.batch;

  project(*pass.ops, {pass.hidden, pass.tokens}, {{&value_, values_}, {&score_, scores_}});
  pass.ops->compressed().compress(compress);
}

}  // namespace trivet::deepseek4
