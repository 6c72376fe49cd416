#include "self_check/needs.h"

#include <algorithm>

namespace trivet {

void add_family_needs(std::span<const Tensor> tensors, KernelNeeds& needs) {
  for (const Tensor& tensor : tensors) {
    const std::string& name = tensor.name;
    const bool has_experts = name.ends_with("_exps.weight") || name.ends_with("_shexp.weight");
    if (has_experts && std::ranges::count(needs.expert_formats, tensor.type) == 0)
      needs.expert_formats.push_back(tensor.type);
    needs.recurrent = needs.recurrent || name.ends_with("ssm_conv1d.weight");
    needs.hyper = needs.hyper || name.ends_with("hc_attn_fn.weight");
    needs.compressed = needs.compressed || name.ends_with("attn_kv_a_norm.weight");
  }
}

void add_every_family(KernelNeeds& needs) {
  needs.expert_formats = needs.formats;
  needs.recurrent = needs.hyper = needs.compressed = true;
}

}  // namespace trivet
