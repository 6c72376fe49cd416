#pragma once

#include <optional>
#include <span>

#include "generation/speculation/draft_counts.h"
#include "generation/speculation/speculator.h"
#include "generation/task.h"

namespace trivet {

/// Drafts for tasks that are ready to decode, and gives each its next token and the accepted ones in one
/// step. Returns nothing if a plain step is to be taken instead. It takes only free pages, so that drafts
/// never change what is cached or who is preempted.
std::optional<DraftCounts> take_speculative_step(Engine& engine, Speculator& speculator,
                                                 std::span<Task* const> tasks);

}  // namespace trivet
