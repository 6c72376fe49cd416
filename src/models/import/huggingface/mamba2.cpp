#include "models/import/huggingface/mamba2.h"

#include <cmath>

#include "files/views/tensor_views.h"

namespace trivet {
namespace {

/// transformers 5 writes infinity as an object.
bool is_no_limit(const std::vector<JsonValue>& limits) {
  if (limits.size() != 2 || limits[0].as<double>() != 0) return false;
  return limits[1].is_object() ? limits[1]["__float__"].value_or<std::string>("") == "Infinity"
                               : limits[1].as<double>() > 1e30;
}

}  // namespace

void set_mamba_settings(const JsonValue& json, const HfMambaSizes& sizes, HfConfig& config) {
  for (const std::string_view key : {"time_step_limit", "mamba_dt_limit"}) {
    if (json[key] && !is_no_limit(json[key].items()))
      json[key].reject("but Trivet does not limit the time step");
  }
  config.set("ssm.time_step_rank", sizes.heads);
  config.set("ssm.inner_size", sizes.inner_width);
  config.set("ssm.group_count", sizes.groups);
  config.set("ssm.state_size", sizes.state_size);
  config.set("ssm.conv_kernel", sizes.conv_width);
}

void squeeze_taps(Tensor& taps) {
  if (taps.shape.size() == 3 && taps.shape[1] == 1) taps.shape = {taps.shape[0], taps.shape[2]};
}

void convert_mamba(const HfConfig& config, ModelFile& model) {
  // The model's own check names a tensor of another shape.
  const auto cut = [](Tensor& vector, int64_t rows) {
    if (vector.shape.size() == 1 && vector.columns() % rows == 0) vector = in_rows(vector, rows);
  };
  for (Tensor& tensor : model.tensors) {
    if (tensor.name.ends_with(".ssm_conv1d.weight")) squeeze_taps(tensor);
    if (tensor.name.ends_with(".ssm_a")) tensor = widen(tensor, [](float log) { return -std::exp(log); });
    if (tensor.name.ends_with(".ssm_a") || tensor.name.ends_with(".ssm_d"))
      cut(tensor, config.get("ssm.time_step_rank"));
    if (tensor.name.ends_with(".ssm_norm.weight")) cut(tensor, config.get("ssm.group_count"));
  }
}

}  // namespace trivet
