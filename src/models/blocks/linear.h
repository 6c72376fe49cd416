// Norms, and matmuls and embedding lookups over matrices that may be held in slices.
#pragma once

#include <initializer_list>

#include "models/block.h"
#include "models/weights/model_memory.h"
#include "ops/ops.h"

namespace trivet {

/// The HadamardOp that the input of a rotated matrix goes through first.
struct Rotation {
  int block = 0;  ///< 0 for a matrix that is not rotated
  const float* signs = nullptr;
  float* rotated = nullptr;  ///< scratch for the result

  explicit operator bool() const { return block != 0; }
};

struct Linear {
  SlicedMatrix weights;
  const float* bias = nullptr;
  Rotation rotation;
};

/// Two matrices of one shape, sliced at the same rows.
struct GatedLinear {
  SlicedMatrix gate;
  SlicedMatrix up;
  Rotation rotation;
};

/// One row for each token, to be normalized first if `norm` has a weight.
struct Input {
  const float* x = nullptr;
  int tokens = 0;
  RmsNorm norm;
};

/// A linear map, and where its result goes.
struct LinearOutput {
  const Linear* linear;
  float* out;
};

/// out = table[ids]
void embed(Ops& ops, const SlicedMatrix& table, const int32_t* ids, int tokens, float* out);
/// The same for a table that may be rotated, whose rows are turned back.
void embed(Ops& ops, const Linear& table, const int32_t* ids, int tokens, float* out);
/// norm(x) alone, for rows of `width` values. `out_scale` is as in NormOp.
void normalize(Ops& ops, const Input& input, int width, Destination out, const float* out_scale = nullptr);
/// out = W x + b, for each output
void project(Ops& ops, const Input& input, std::initializer_list<LinearOutput> outputs);
/// W x + b, stored in the destination or added to it
void project(Ops& ops, const Input& input, const Linear& linear, Destination out);
/// out = activation(G x) * U x
void gated_project(Ops& ops, const Input& input, const GatedLinear& linear, const Activation& activation,
                   float* out);

}  // namespace trivet
