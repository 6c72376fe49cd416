// Helpers for single rows, and the references for the ops that only move rows.
#pragma once

#include <vector>

#include "ops/ops.h"
#include "ops/reference/estimate.h"

namespace trivet::reference {

using Row = std::vector<Estimate>;

/// Row `index` of an array with `columns` values in each, after the norm if that has a weight.
Row read_row(const float* rows, int index, int columns, const RmsNorm& norm = {});
Row read_row(const Matrix& matrix, int index);

Estimate dot(const Row& a, const Row& b);

/// What an RMS norm divides by, squared.
double mean_square(const Row& row, double epsilon);

void append(Row& rows, const Row& row);

/// [tokens][table.columns]
std::vector<Estimate> embed(const EmbedOp& op);
/// [rows][columns]
std::vector<Estimate> gather(const GatherOp& op);

}  // namespace trivet::reference
