#pragma once

#include <CLI/CLI.hpp>

#include "generation/prompt_cache/options.h"

namespace trivet {

/// Keeps a reference to `options`.
void add_prompt_cache_flags(CLI::App& command, PromptCacheOptions& options);

}  // namespace trivet
