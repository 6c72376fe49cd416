#include "device/variants.h"

#include <algorithm>

#include "base/comma_list.h"
#include "base/fail.h"
#include "base/os/environment.h"

namespace trivet {
namespace {

std::optional<std::vector<std::string>> variants_from_environment() {
  const std::optional<std::string> list = environment_variable("TRIVET_KERNELS");
  if (!list) return std::nullopt;
  std::vector<std::string> names = split_list(*list);
  std::erase(names, kPortable);
  return names;
}

}  // namespace

std::string_view role_name(KernelRole role) {
  switch (role) {
    case KernelRole::DecodeMatvec:
      return "decode matvec";
    case KernelRole::PromptMatmul:
      return "prompt matmul";
    case KernelRole::PromptAttention:
      return "prompt attention";
    case KernelRole::DeltaRule:
      return "delta rule";
    case KernelRole::HyperConnections:
      return "hyper-connections";
    case KernelRole::DecodeAttention:
      break;
  }
  return "decode attention";
}

size_t index_of_variant(const std::vector<KernelVariant>& variants, std::string_view name) {
  std::string known(kPortable);
  for (size_t i = 0; i < variants.size(); ++i) {
    if (variants[i].name == name) return i;
    known += ", " + variants[i].name;
  }
  fail("this device has no kernel variant '{}'; choose from: {}", name, known);
}

bool environment_allows(std::string_view variant) {
  const auto names = variants_from_environment();
  return !names || std::ranges::count(*names, variant) > 0;
}

std::optional<bool> graphs_from_environment() {
  const std::optional<std::string> text = environment_variable("TRIVET_GRAPHS");
  if (!text) return std::nullopt;
  if (text != "on" && text != "off") fail("TRIVET_GRAPHS is '{}'; choose from: on, off", *text);
  return text == "on";
}

std::vector<KernelVariant> in_order_of_choice(const std::vector<KernelVariant>& offered,
                                              const std::map<KernelRole, std::string>& winners) {
  std::vector<KernelVariant> result;
  if (const auto names = variants_from_environment()) {
    for (const std::string& name : *names)
      result.insert(result.begin(), offered[index_of_variant(offered, name)]);
    return result;
  }
  for (const KernelVariant& variant : offered) {
    const auto winner = winners.find(variant.role);
    const std::string tuned = winner != winners.end() ? winner->second : "";
    if (variant.name == tuned) {
      result.insert(result.begin(), variant);
    } else if (variant.preferred && tuned != kPortable) {
      result.push_back(variant);
    }
  }
  return result;
}

}  // namespace trivet
