#include "models/import/foreign_keys.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <string>
#include <string_view>

#include "base/fail.h"
#include "base/log.h"
#include "base/printable.h"

namespace trivet {
namespace {

struct RefusedName {
  std::string_view name;
  std::string_view meaning_and_remedy;
};

constexpr std::string_view kAdapter =
    "it is a LoRA adapter, which Trivet cannot apply; merge it into its base model, and name that file";

/// Values of `general.type`.
constexpr std::array kRefusedTypes{
    RefusedName{"adapter", kAdapter},
    RefusedName{
        "mmproj",
        "it is a vision or audio projector; name the language model's file, and this one with --mmproj"},
    RefusedName{"imatrix", "it is an importance matrix for quantizing; name the model's file"},
};

constexpr std::array kRefusedPrefixes{
    RefusedName{"adapter.", kAdapter},
    RefusedName{"prism.hadamard.",
                "its weights are rotated in a way that Trivet does not know; use another file"},
    RefusedName{"xielu.", "its activation is xIELU, which Trivet does not have; use another model"},
    RefusedName{"diffusion.", "it is a diffusion model, which Trivet cannot run; use another model"},
    RefusedName{"lilicorr.", "it is a draft head, which cannot run alone; name the whole model's file"},
};

/// Namespaces that say where a file came from, or that the tokenizer and the sampler read.
constexpr std::array<std::string_view, 8> kKnownPrefixes{
    "general.", "tokenizer.", "quantize.", "imatrix.", "training.", "clip.", "mradermacher.", "unsloth."};

void refuse_other_types(const ModelFile& file) {
  const auto type = file.metadata.entries().find("general.type");
  if (type == file.metadata.entries().end()) return;
  for (const RefusedName& refused : kRefusedTypes) {
    if (type->second.value == Metadata::Value(std::string(refused.name)))
      fail("{} has general.type '{}', so {}", file.path.string(), refused.name, refused.meaning_and_remedy);
  }
}

}  // namespace

void check_foreign_keys(const ModelFile& file) {
  refuse_other_types(file);
  const std::string own_prefix = file.key("");
  std::string first_unknown;
  int unknown = 0;
  for (const auto& entry : file.metadata.entries()) {
    const std::string& key = entry.first;
    const auto starts_key = [&](std::string_view prefix) { return key.starts_with(prefix); };
    if (starts_key(own_prefix) || std::ranges::any_of(kKnownPrefixes, starts_key)) continue;
    for (const RefusedName& refused : kRefusedPrefixes) {
      if (starts_key(refused.name))
        fail("{} has the key {}, so {}", file.path.string(), printable(key), refused.meaning_and_remedy);
    }
    if (unknown++ == 0) first_unknown = key;
  }
  if (unknown == 0) return;
  log_warning(fmt::format("ignoring the model's key {}{}, which some other tool added",
                          printable(first_unknown),
                          unknown > 1 ? fmt::format(" and {} more", unknown - 1) : ""));
}

}  // namespace trivet
