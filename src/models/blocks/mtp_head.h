// Multi-token prediction (MTP), as in DeepSeek-V3 (2024) and Qwen3.5.
#pragma once

#include "models/network.h"

namespace trivet {

/// A draft head around one more layer, which `layer` builds. With h the model's hidden state before a token,
/// after the final norm:
///
///     u  = eh_proj [enorm(embedding(token)) ; hnorm(h)]
///     h' = shared_head_norm(layer(u))
///
/// The model's output matrix makes logits of h', which is also the h of the next guess. A sequence keeps its
/// last h as recurrent state, and before its first token h is zero.
DraftHeadBuilder mtp_head(BlockBuilder embedding, BlockBuilder layer);

}  // namespace trivet
