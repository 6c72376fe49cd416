#pragma once

#include <cstdint>
#include <filesystem>

#include "base/log.h"
#include "hub/choice.h"

namespace trivet {

/// What happens when the hub gives no listing.
enum class HubFailure : uint8_t { UsesCache, Throws };

/// Whether a GGUF model's mmproj file comes with it.
enum class WithTower : uint8_t { No, Yes };

/// Brings a model into the Hugging Face cache, unless it is there, and gives the path to open.
/// A repository without GGUF files gives its folder or, with a QUANT, a file quantized from that folder.
std::filesystem::path fetch_model(const hub::Request& request, const Progress& progress,
                                  HubFailure on_failure = HubFailure::UsesCache,
                                  WithTower with_tower = WithTower::Yes);

/// Whether `fetch_model` could do without the hub.
bool is_in_cache(const hub::Request& request);

}  // namespace trivet
