#include "models/families/registry.h"

#include <array>

// Each name is a folder here, whose family.cpp defines `Family trivet::NAME::family()`.
#define TRIVET_FAMILIES(FAMILY) \
  FAMILY(llama)                 \
  FAMILY(smolvlm)               \
  FAMILY(qwen2)                 \
  FAMILY(qwen3)                 \
  FAMILY(qwen35)                \
  FAMILY(qwen4exp)              \
  FAMILY(gpt_oss)               \
  FAMILY(gemma3)                \
  FAMILY(gemma4)                \
  FAMILY(mistral3)              \
  FAMILY(muse_glimmer)          \
  FAMILY(nemotron_h)            \
  FAMILY(granite)               \
  FAMILY(lfm2)                  \
  FAMILY(phi3)                  \
  FAMILY(bert)                  \
  FAMILY(deepseek2)             \
  FAMILY(deepseek4)

#define TRIVET_DECLARE_FAMILY(name) \
  namespace name {                  \
  Family family();                  \
  }
#define TRIVET_MAKE_FAMILY(name) name::family(),

namespace trivet {

TRIVET_FAMILIES(TRIVET_DECLARE_FAMILY)

std::span<const Family> families() {
  static const std::array kFamilies{TRIVET_FAMILIES(TRIVET_MAKE_FAMILY)};
  return kFamilies;
}

const Architecture* find_architecture(std::string_view name) {
  for (const Family& family : families()) {
    for (const Architecture& architecture : family.architectures) {
      if (architecture.name == name) return &architecture;
    }
  }
  return nullptr;
}

}  // namespace trivet
