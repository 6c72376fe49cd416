// Encoders for the blocks with uneven levels. Each fills a block that starts as zeros.
#pragma once

#include "quant/block_writing.h"
#include "quant/level_blocks.h"

namespace trivet::encoding {

void encode_block(Weights weights, BlockMXFP4& block);
void encode_block(Weights weights, BlockIQ4_NL& block);
void encode_block(Weights weights, BlockIQ4_XS& block);

}  // namespace trivet::encoding
