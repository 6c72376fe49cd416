// The ops of compressed attention. Each function takes an op whose arrays hold one whole sequence from
// position 0, with `batch.tokens` rows, and entries of blocks as plain rows. It reads no state and no pages.
#pragma once

#include <span>
#include <vector>

#include "ops/compressed.h"
#include "ops/reference/rows.h"

namespace trivet::reference {

/// [complete blocks][entries.size], with 11 bits.
std::vector<Estimate> compress(const CompressOp& op);

/// The token's score for each block that it sees. Queries keep 11 bits.
Row block_scores(const ChooseEntriesOp& op, int token, std::span<const float> keys);

/// [tokens][heads][size], whatever the groups. The entries of tokens keep 11 bits.
std::vector<Estimate> attend(const CompressedAttentionOp& op, std::span<const float> blocks);

}  // namespace trivet::reference
