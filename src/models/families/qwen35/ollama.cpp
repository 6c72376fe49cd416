#include <algorithm>

#include "base/fail.h"
#include "models/families/qwen35/import.h"
#include "models/import/repairs.h"

namespace trivet::qwen35 {
namespace {

using Integers = std::vector<int64_t>;

/// Null if the key is absent, or holds anything else.
const Integers* find_list(const Metadata& metadata, const std::string& key) {
  const auto found = metadata.entries().find(key);
  return found != metadata.entries().end() ? std::get_if<Integers>(&found->second.value) : nullptr;
}

/// The KV heads may be listed by layer, with 0 for those of the delta net.
void collapse_kv_heads(ModelFile& model) {
  const std::string key = model.key("attention.head_count_kv");
  const Integers* counts = find_list(model.metadata, key);
  if (counts == nullptr || counts->empty()) return;
  const int64_t most = std::ranges::max(*counts);
  if (std::ranges::all_of(*counts, [&](int64_t count) { return count == 0 || count == most; }))
    model.metadata.set(key, most);
}

}  // namespace

void repair_ollama(ModelFile& model) {
  Metadata& metadata = model.metadata;
  if (!metadata.get_or(model.key("ssm.v_head_reordered"), true)) {
    fail("{} keeps its delta net's value heads in an order that Trivet does not read; convert it again",
         model.path.string());
  }
  for (const std::string_view key :
       {"ssm.v_head_reordered", "mrope_sections", "rope.mrope_section", "rope.mrope_interleaved"}) {
    metadata.erase(model.key(key));
  }
  const std::string sections_key = model.key("rope.dimension_sections");
  if (const Integers* sections = find_list(metadata, sections_key);
      sections != nullptr && sections->size() == 3) {
    metadata.set(sections_key, Integers{(*sections)[0], (*sections)[1], (*sections)[2], 0});
  }
  collapse_kv_heads(model);
  repair_expert_keys(model);
  rename_endings(model, ".ssm_dt", ".ssm_dt.bias");
}

}  // namespace trivet::qwen35
