// The functions that kernels/ defines. They are compiled once for each instruction set.
#pragma once

#include <cstddef>
#include <string_view>

#include "base/thread_pool.h"
#include "ops/ops.h"

namespace trivet::cpu {

std::string_view instruction_set_name();

size_t matrix_bytes(TensorType type, int rows, int columns);
void pack_rows(TensorType type, int rows, int columns, const std::byte* stored, std::byte* packed);
/// Gives some columns of a row back in their file form. `first_column` and `columns` are whole blocks.
void unpack_row(const Matrix& matrix, int row, int first_column, int columns, std::byte* stored);

void norm(const NormOp& op, ThreadPool& pool);
void pointwise(const PointwiseOp& op, ThreadPool& pool);
void hadamard(const HadamardOp& op, ThreadPool& pool);
void axis_rope(const RopeOp& op, ThreadPool& pool);

size_t project_workspace_bytes(const OpLimits& limits);
void project(const ProjectOp& op, ThreadPool& pool, std::byte* workspace);
void gated_project(const GatedProjectOp& op, ThreadPool& pool, std::byte* workspace);
void head_project(const HeadProjectOp& op, ThreadPool& pool);

size_t page_bytes(TensorType type, int kv_heads, int head_size);
size_t attention_workspace_bytes(const OpLimits& limits);
void attention(const AttentionOp& op, ThreadPool& pool, std::byte* workspace);

}  // namespace trivet::cpu
