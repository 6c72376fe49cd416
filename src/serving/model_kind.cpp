#include "serving/model_kind.h"

#include <fmt/format.h>

#include <map>
#include <mutex>
#include <string>

#include "models/import/open_model.h"
#include "models/settings/pooling_keys.h"

namespace trivet {

ModelKind kind_of(const ModelFile& file) {
  if (file.find(fmt::format("{}.weight", kRankingHead)) != nullptr) return ModelKind::Reranker;
  const bool pools = file.metadata.get_or<int64_t>(file.key(kPoolingKey), 0) > 0;
  const bool is_causal = file.metadata.get_or(file.key("attention.causal"), true);
  return pools || !is_causal ? ModelKind::Embedder : ModelKind::Generator;
}

ModelKind kind_of(const LocalModel& model) {
  static std::mutex mutex;
  static std::map<std::string, ModelKind> known_by_digest;
  const std::scoped_lock lock(mutex);
  const auto [entry, is_new] = known_by_digest.try_emplace(model.digest, ModelKind::Generator);
  try {
    if (is_new) entry->second = kind_of(open_model(model.path));
  } catch (const Error&) {
    return ModelKind::Generator;
  }
  return entry->second;
}

}  // namespace trivet
