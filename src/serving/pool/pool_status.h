#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "generation/batcher.h"
#include "generation/prompt_cache/prompt_cache.h"
#include "serving/catalogue.h"
#include "serving/pool/keep_alive.h"

namespace trivet {

/// What a ModelPool held at one moment.
struct PoolStatus {
  struct Loaded {
    LocalModel file;
    Plan plan;
    ServingStats stats;
    /// How long it will stay if no other request comes.
    KeepAlive time_left{};
  };

  std::vector<Loaded> loaded;
  /// The models that requests wait for, and the number of those requests.
  std::vector<std::string> loading;
  size_t waiting = 0;
  uint64_t loads = 0;
  uint64_t failed_loads = 0;
  PromptCache::Stats prompt_cache;
  /// Why an engine has stopped, unless a model has been loaded since.
  std::optional<std::string> failure;

  /// Null unless the model is loaded.
  const Loaded* find(std::string_view name) const {
    const auto found =
        std::ranges::find_if(loaded, [&](const Loaded& model) { return model.file.name == name; });
    return found != loaded.end() ? &*found : nullptr;
  }

  const char* state_of(std::string_view name) const {
    if (find(name) != nullptr) return "loaded";
    return std::ranges::count(loading, name) > 0 ? "loading" : "unloaded";
  }
};

}  // namespace trivet
