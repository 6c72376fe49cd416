// The references for the hyper-connection ops. They only test whether an output pointer is null, and never
// write through it.
#pragma once

#include "ops/hyper.h"
#include "ops/reference/rows.h"

namespace trivet::reference {

/// Each holds the values of all tokens.
struct HyperResults {
  Row pre;
  Row post;
  Row comb;
  Row out;
};

struct HyperTotals {
  Row products;  ///< [tokens][mixes]
  Row squares;   ///< [tokens]
};

HyperResults hyper_gates(const HyperGatesOp& op);
/// [tokens][count][width]
Row hyper_post(const HyperPostOp& op);
HyperTotals hyper_product(const HyperProductOp& op);
/// Ignores `op.update`, whose rounding could go either way, so pass it the updated streams.
HyperResults hyper_pre(const HyperPreOp& op);

}  // namespace trivet::reference
