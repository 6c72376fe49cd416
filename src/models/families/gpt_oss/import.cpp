#include "models/families/gpt_oss/import.h"

#include <fmt/format.h>

#include <map>

#include "files/reading/damage.h"
#include "files/reading/tensor_placement.h"
#include "files/views/expert_tensors.h"
#include "files/views/tensor_views.h"
#include "models/import/huggingface/config.h"
#include "models/import/repairs.h"

namespace trivet::gpt_oss {
namespace {

constexpr std::array kOwnModules{
    ModuleName{"self_attn.sinks", "attn_sinks.weight"},
    ModuleName{"mlp.router", "ffn_gate_inp"},
    ModuleName{"mlp.experts.gate_up_proj", "ffn_gate_up_exps.weight"},
    ModuleName{"mlp.experts.gate_up_proj_blocks", "ffn_gate_up_exps.blocks"},
    ModuleName{"mlp.experts.gate_up_proj_scales", "ffn_gate_up_exps.scales"},
    ModuleName{"mlp.experts.gate_up_proj_bias", "ffn_gate_up_exps.bias"},
    ModuleName{"mlp.experts.down_proj", "ffn_down_exps.weight"},
    ModuleName{"mlp.experts.down_proj_blocks", "ffn_down_exps.blocks"},
    ModuleName{"mlp.experts.down_proj_scales", "ffn_down_exps.scales"},
    ModuleName{"mlp.experts.down_proj_bias", "ffn_down_exps.bias"},
};

constexpr int kCodeBytes = 16;

/// In a checkpoint, byte j of a block has weights 2j and 2j + 1. In GGUF it has j and j + 16, after the
/// scale.
std::byte* put_block(std::byte scale, const std::byte* codes, std::byte* out) {
  const auto code = [codes](int weight) { return codes[weight / 2] >> (weight % 2 * 4) & std::byte{0xF}; };
  *out++ = scale;
  for (int j = 0; j < kCodeBytes; ++j) *out++ = code(j) | code(j + kCodeBytes) << 4;
  return out;
}

/// From `blocks` [experts][rows][blocks][16] and `scales` [experts][rows][blocks].
Tensor join_mxfp4(const Tensor& blocks, const Tensor& scales, const ModelFile& model) {
  std::vector<int64_t> expected = scales.shape;
  expected.insert(expected.begin(), kCodeBytes);
  if (blocks.type != TensorType::I8 || scales.type != TensorType::I8 || blocks.shape != expected) {
    fail_damaged(model.path,
                 fmt::format("'{}' and its scales are not MXFP4 bytes of one matrix", blocks.name));
  }
  Tensor joined{
      .name = blocks.name_with(".blocks", ".weight"), .type = TensorType::MXFP4, .shape = scales.shape};
  joined.shape.front() *= int64_t{2} * kCodeBytes;
  joined.make_rows = [blocks, scales](int64_t first, int64_t count, std::byte* out) {
    std::vector<std::byte> code_scratch;
    std::vector<std::byte> scale_scratch;
    const int64_t per_row = scales.columns();
    const std::byte* codes = blocks.read_rows(first * per_row, count * per_row, code_scratch).data();
    for (const std::byte scale : scales.read_rows(first, count, scale_scratch)) {
      out = put_block(scale, codes, out);
      codes += kCodeBytes;
    }
  };
  return joined;
}

void join_quantized_experts(ModelFile& model) {
  std::map<std::string, Tensor> all_scales;
  for (const Tensor& scales : model.take_all("_exps.scales")) all_scales[scales.name] = scales;
  for (const Tensor& blocks : model.take_all("_exps.blocks")) {
    const std::string name = blocks.name_with(".blocks", ".scales");
    const auto scales = all_scales.extract(name);
    if (!scales) fail_damaged(model.path, fmt::format("it has no tensor '{}'", name));
    model.tensors.push_back(join_mxfp4(blocks, scales.mapped(), model));
  }
  if (!all_scales.empty())
    fail_damaged(model.path, fmt::format("tensor '{}' has no blocks", all_scales.begin()->first));
}

void read_settings(const JsonValue& json, HfConfig& config) {
  require_layer_types(json, {"sliding_attention", "full_attention"});
  if (json["swiglu_limit"].value_or(7.0) != 7) json["swiglu_limit"].reject("but Trivet supports only 7");
  // transformers would fall back on the published model's YaRN, which the file may not mean.
  if (!json["rope_scaling"] && !json["rope_parameters"]) json["rope_scaling"].reject("but gpt-oss needs it");
  config.set("feed_forward_length", read_size(json["intermediate_size"]));
  read_experts(json, "intermediate_size", config);
}

void convert(const HfConfig& /*config*/, ModelFile& model) {
  // Unquantized experts have a row for each input.
  for (const Tensor& tensor : model.take_all("_exps.weight")) {
    if (tensor.shape.size() != 3)
      fail_damaged(model.path,
                   fmt::format("tensor '{}' does not hold a matrix for each expert", tensor.name));
    model.tensors.push_back(transpose(tensor));
  }
  join_quantized_experts(model);
  split_gate_up(model, GateUpOrder::Alternating);
}

}  // namespace

std::vector<HfClass> hf_classes() {
  return {{.text = {"GptOssForCausalLM", "gpt_oss"},
           .gguf_name = "gpt-oss",
           .modules = {kPostAttentionNormModule, kOwnModules},
           .read_settings = read_settings,
           .convert = convert,
           .quantization = "mxfp4",
           .defaults = {
               .context = 131072, .head_size = 64, .window = 128, .epsilon = 1e-5, .rope_base = 150000}}};
}

void repair_ollama(ModelFile& model) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 4> kEndings{{
      {".attn_out.weight", ".attn_output.weight"},
      {".attn_out.bias", ".attn_output.bias"},
      {".attn_sinks", ".attn_sinks.weight"},
      {".ffn_norm.weight", ".post_attention_norm.weight"},
  }};
  rename_architecture(model, "gpt-oss");
  for (const auto& [from, to] : kEndings) rename_endings(model, from, to);
  split_gate_up(model, GateUpOrder::Alternating);
  check_names(model.tensors, model.path);

  Metadata& metadata = model.metadata;
  if (!metadata.contains(model.key("rope.scaling.type")))
    metadata.set(model.key("rope.scaling.type"), "yarn");
  repair_expert_keys(model);
}

}  // namespace trivet::gpt_oss
