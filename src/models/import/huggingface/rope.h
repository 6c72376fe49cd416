#pragma once

#include <cstdint>

#include "files/json/value.h"
#include "models/import/huggingface/config.h"

namespace trivet {

/// Adds config.json's RoPE settings, in transformers 4's spelling or 5's, to a config that has its head size.
void read_hf_rope(const JsonValue& json, int64_t context, HfConfig& config);

}  // namespace trivet
