#include "tools/quantize/recipe.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/ascii.h"
#include "base/comma_list.h"

namespace trivet {
namespace {

/// Parts of the names of norms, routers, convolutions, position tables, ranking heads and the mixes of
/// DeepSeek's hyper-connections. They are small, and kernels take them in F32.
constexpr auto kExactParts =
    std::to_array<std::string_view>({"_norm.", "ffn_gate_inp", "conv1d", "shortconv.conv.", "position_embd",
                                     "token_types", "_ape.", "_fn.", "cls.output."});

bool is_quantizable(const Tensor& tensor) {
  const auto has = [&](std::string_view part) { return tensor.name.find(part) != std::string::npos; };
  return tensor.rows() > 1 && tensor.name.ends_with(".weight") && std::ranges::none_of(kExactParts, has);
}

bool is_float(TensorType type) { return type_info(type).block_weights == 1; }

/// Models are trained or calibrated in these formats, so no other quantized one holds their weights better.
bool is_trained_in(TensorType type) {
  using enum TensorType;
  return type == MXFP4 || type == NVFP4 || type == Q2_0 || type == Q1_0;
}

int64_t model_setting(const ModelFile& model, std::string_view key) {
  const auto architecture = model.metadata.get_or<std::string>("general.architecture", "");
  const auto* value = model.metadata.find_if_type<int64_t>(architecture + "." + std::string(key));
  return value != nullptr ? std::clamp<int64_t>(*value, 0, INT32_MAX) : 0;
}

/// Where a layer lies in its model. Rounding does the most harm near the two ends.
class Depth {
 public:
  Depth(int64_t layer, int64_t layers)
      : past_first_eighth_(layer + 1 - layers / kParts),
        before_last_eighth_(layers - ceil_div(layers, kParts) - layer) {}

  bool is_in_first_eighth() const { return past_first_eighth_ <= 0; }
  bool is_in_last_eighth() const { return before_last_eighth_ <= 0; }
  /// The layers of the first and the last eighth, and every third one between them.
  bool is_sensitive() const {
    return is_in_first_eighth() || is_in_last_eighth() || past_first_eighth_ % 3 == 0;
  }

 private:
  /// The first part is rounded down, and the last is rounded up.
  static constexpr int64_t kParts = 8;

  /// Each is 1 for the nearest layer that lies between the two.
  int64_t past_first_eighth_;
  int64_t before_last_eighth_;
};

bool has_four_queries_per_value(const ModelFile& model) {
  const int64_t kv_heads = model_setting(model, "attention.head_count_kv");
  return kv_heads > 0 && model_setting(model, "attention.head_count") >= 4 * kv_heads;
}

/// The shape of Llama 2 70B and Llama 3 70B. Their Q4_K_M files have no value matrix below Q5_K.
bool has_70b_shape(const ModelFile& model) {
  return model_setting(model, "block_count") == 80 &&
         model_setting(model, "attention.head_count_kv") < model_setting(model, "attention.head_count");
}

TensorType preferred_type(const Recipe& recipe, const Tensor& tensor, const ModelFile& model) {
  const std::string_view name = tensor.name;
  if (recipe.experts && tensor.shape.size() > 2 && name.ends_with("_exps.weight")) return *recipe.experts;
  if (name == "output.weight" || (name == "token_embd.weight" && model.find("output.weight") == nullptr))
    return recipe.output;
  const bool is_value = name.ends_with(".attn_v.weight") || name.ends_with(".attn_qkv.weight") ||
                        name.ends_with(".attn_qkv_gate.weight");
  const bool is_down = name.find(".ffn_down") != std::string_view::npos;
  const Depth depth(std::clamp<int64_t>(tensor.layer().value_or(0), 0, INT32_MAX),
                    model_setting(model, "block_count"));
  if (recipe.matrices == TensorType::IQ4_NL || recipe.matrices == TensorType::IQ4_XS) {
    if ((is_value && has_four_queries_per_value(model)) || (is_down && depth.is_in_first_eighth()))
      return TensorType::Q5_K;
  }
  if ((is_value || is_down) && depth.is_sensitive()) return recipe.sensitive;
  if (is_value && recipe.matrices == TensorType::Q4_K && has_70b_shape(model)) return TensorType::Q5_K;
  return recipe.matrices;
}

/// For rows that are not a multiple of `type`'s block size: a format with smaller blocks and no fewer bits.
TensorType fallback(TensorType type) {
  if (type == TensorType::Q4_K) return TensorType::Q5_0;
  if (type == TensorType::IQ4_XS) return TensorType::IQ4_NL;
  if (type == TensorType::Q5_K) return TensorType::Q5_1;
  if (type == TensorType::Q6_K || type == TensorType::Q2_0 || type == TensorType::Q1_0)
    return TensorType::Q8_0;
  return TensorType::F16;
}

}  // namespace

TensorType Recipe::type_for(const Tensor& tensor, const ModelFile& model) const {
  if (!is_weight_format(tensor.type)) return tensor.type;
  if (!is_quantizable(tensor)) return TensorType::F32;
  if (is_trained_in(tensor.type) && !is_float(matrices)) return tensor.type;
  TensorType type = preferred_type(*this, tensor, model);
  while (tensor.columns() % type_info(type).block_weights != 0) type = fallback(type);
  return type;
}

const Recipe* find_recipe(std::string_view name) {
  const auto* const found = std::ranges::find(kRecipes, ascii_upper(name), &Recipe::name);
  return found != kRecipes.end() ? found : nullptr;
}

std::string recipe_names() {
  std::string names;
  for (const Recipe& recipe : kRecipes) add_to_list(names, recipe.name);
  return names;
}

}  // namespace trivet
