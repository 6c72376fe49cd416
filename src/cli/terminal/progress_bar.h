#pragma once

#include "base/log.h"

namespace trivet {

/// Draws a bar on standard error, and wipes it when the work ends. Where standard error is no terminal,
/// long work gives a line every few seconds instead.
Progress progress_bar();

/// The same for a count of tokens. It appears at once, since a prompt's first step may take long.
Progress token_progress_bar();

}  // namespace trivet
