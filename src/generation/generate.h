#pragma once

#include <functional>

#include "generation/batcher.h"

namespace trivet {

/// Runs one job to its end, in the calling thread, on a batcher that has no other. The callbacks take the
/// place of the job's listener. The last two may be empty, and `is_cancelled` must not throw. The batcher
/// keeps this job's tokens for the next prompt to start from, and forgets earlier ones.
///
/// Throws what `check_prompt` throws, and whatever made the job fail, an exception from `on_output` included.
JobEnd generate(Batcher& batcher, Job job, const std::function<void(const JobOutput&)>& on_output,
                const std::function<bool()>& is_cancelled = {},
                const std::function<void(const PromptProgress&)>& on_progress = {});

}  // namespace trivet
