// Tensors that are other tensors rearranged. Each makes its rows when they are read, and holds none.
// The callers check that shapes fit.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "files/model_file.h"

namespace trivet {

/// Maps a row or column of the view to its index in the source.
using IndexMap = std::function<int64_t(int64_t)>;

/// Gathers rows. `shape` has the source's row length.
Tensor pick_rows(const Tensor& source, std::vector<int64_t> shape, IndexMap source_row);
/// Gathers columns. The source must be F32, F16 or BF16.
Tensor pick_columns(const Tensor& source, int64_t columns, const IndexMap& source_column);
/// Reorders a module's outputs: the rows of a matrix, or the values of a vector.
Tensor reorder_outputs(const Tensor& source, IndexMap source_output);

/// Transposes each matrix of a source in a float format, with two dimensions or more.
Tensor transpose(const Tensor& source);
/// Joins tensors of one type and shape along a new last dimension.
Tensor stack(std::vector<Tensor> parts);
/// Joins matrices of one type and row length, with the rows of one after those of the other.
Tensor concatenate_rows(std::vector<Tensor> parts);
/// Converts to F32, and applies `change` to each value if it is given.
Tensor widen(const Tensor& source, float (*change)(float) = nullptr);

/// Joins all dimensions but the last into rows, as for the kernel of a convolution.
Tensor as_matrix(const Tensor& source);
/// Cuts a vector into `rows` rows, in F32.
Tensor in_rows(const Tensor& vector, int64_t rows);

Tensor renamed(Tensor tensor, std::string name);

}  // namespace trivet
