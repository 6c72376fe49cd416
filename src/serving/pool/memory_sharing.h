// Whether a model can share the machine with the models that are loaded, and on which devices.
#pragma once

#include <cstddef>
#include <cstdint>

#include "engine/hardware.h"
#include "engine/options.h"

namespace trivet {

/// Whether a plan gives up nothing that `best` has, in speed or in context, and leaves the usual memory to
/// spare.
bool is_as_good(const Plan& plan, const Plan& best);

/// How many of `hardware.other_engines`, from the first, must be unloaded so that the model gets as good a
/// plan as it would get alone. Throws, as `fit` does, if it would not fit even then. `releasable` is host
/// memory that can be had as well.
size_t engines_in_the_way(const Model& model, const Hardware& hardware, const EngineOptions& options,
                          uint64_t releasable = 0);

/// How much of the `releasable` host memory must be freed so that the model fits. 0 if all of it is not
/// enough.
uint64_t host_bytes_in_the_way(const Model& model, const Hardware& hardware, const EngineOptions& options,
                               uint64_t releasable);

/// Moves the emptiest of several equal GPUs to the front, unless the options say how to split.
Hardware with_emptiest_device_first(const Model& model, Hardware hardware, const EngineOptions& options);

}  // namespace trivet
