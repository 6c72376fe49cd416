#include "cli/flags/llama_cpp_variables.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/ascii.h"
#include "base/os/environment.h"
#include "base/os/variable_names.h"

namespace trivet {
namespace {

constexpr std::string_view kVariablePrefix = "LLAMA_ARG_";

struct IrregularVariable {
  std::string_view name;
  std::string_view flag;
};

/// Any other LLAMA_ARG_SOME_NAME stands for --some-name.
constexpr auto kIrregularVariables = std::to_array<IrregularVariable>({
    {"LLAMA_API_KEY", "--api-key"},
    {"LLAMA_ARG_BATCH", "--batch-size"},
    {"LLAMA_ARG_CHECKPOINT_MIN_SPACING_NT", "--checkpoint-min-step"},
    {"LLAMA_ARG_ENDPOINT_METRICS", "--metrics"},
    {"LLAMA_ARG_ENDPOINT_PROPS", "--props"},
    {"LLAMA_ARG_ENDPOINT_SLOTS", "--slots"},
    {"LLAMA_ARG_N_PARALLEL", "--parallel"},
    {"LLAMA_ARG_SPEC_DRAFT_CACHE_TYPE_K", "--cache-type-k-draft"},
    {"LLAMA_ARG_SPEC_DRAFT_CACHE_TYPE_V", "--cache-type-v-draft"},
    {"LLAMA_ARG_SPEC_DRAFT_HF_REPO", "--hf-repo-draft"},
    {"LLAMA_ARG_SPEC_DRAFT_MODEL", "--model-draft"},
    {"LLAMA_ARG_STATIC_PATH", "--path"},
    {"LLAMA_ARG_THINK", "--reasoning-format"},
    {"LLAMA_ARG_THINK_BUDGET", "--reasoning-budget"},
    {"LLAMA_ARG_THINK_BUDGET_MESSAGE", "--reasoning-budget-message"},
    {"LLAMA_ARG_UBATCH", "--ubatch-size"},
});

/// Empty if the variable stands for no flag.
std::string flag_of_variable(std::string_view name) {
  const auto irregular = std::ranges::find(kIrregularVariables, name, &IrregularVariable::name);
  if (irregular != kIrregularVariables.end()) return std::string(irregular->flag);
  if (!name.starts_with(kVariablePrefix)) return "";
  std::string flag = "--" + ascii_lower(name.substr(kVariablePrefix.size()));
  std::ranges::replace(flag, '_', '-');
  return flag;
}

}  // namespace

std::vector<LlamaCppVariable> llama_cpp_variables() {
  std::vector<LlamaCppVariable> variables;
  for (const std::string& name : environment_variable_names("LLAMA_")) {
    std::string flag = flag_of_variable(name);
    std::optional<std::string> value = environment_variable(name.c_str());
    if (value && !flag.empty()) variables.push_back({name, std::move(flag), *std::move(value)});
  }
  return variables;
}

std::optional<bool> parse_switch(std::string_view word) {
  const std::string lower = ascii_lower(word);
  if (lower == "on" || lower == "enabled" || lower == "true" || lower == "1") return true;
  if (lower == "off" || lower == "disabled" || lower == "false" || lower == "0") return false;
  return std::nullopt;
}

}  // namespace trivet
