#pragma once

#include "files/metadata.h"

namespace trivet {

/// Looks at the tokenizer.ggml.* keys that the tokenizer does not read. It passes those that are harmless,
/// refuses a normalizer that it cannot compute, and warns of any other.
void check_unread_keys(const Metadata& metadata);

}  // namespace trivet
