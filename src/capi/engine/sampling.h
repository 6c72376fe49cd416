#pragma once

#include <trivet/trivet.h>

#include "generation/sampling/sampler.h"

namespace trivet::api {

/// Checks the caller's settings. For NULL, gives what the model recommends, with a random seed.
SamplerSettings read_sampling(const trivet_sampling* given, const Metadata& metadata);

}  // namespace trivet::api
