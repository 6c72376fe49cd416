#pragma once

#include <nlohmann/json_fwd.hpp>

#include "files/metadata.h"

namespace trivet {

/// Recognises the normalizer, pre-tokenizer and model of a tokenizer.json, and sets the keys that say
/// how text is cut and merged. Throws for a step or a setting that no key can express.
void read_hf_pipeline(const nlohmann::json& tokenizer, Metadata& metadata);

/// The steps of a stage such as "normalizer": none, itself, or what a Sequence holds in `list`.
nlohmann::json hf_steps(const nlohmann::json& stage, const char* list);

}  // namespace trivet
