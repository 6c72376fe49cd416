#pragma once

#include "generation/sampling/sampler.h"
#include "text/json/fields.h"

namespace trivet {

/// Changes the settings that the request names, by llama-server's names for them. Throws, and names the
/// field, if one is of the wrong type or out of range.
void read_sampling(const Fields& request, const Tokenizer& tokenizer, SamplerSettings& settings);

}  // namespace trivet
