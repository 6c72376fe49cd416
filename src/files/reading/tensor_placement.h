// Validates what a header says about its tensors, and connects them to the file.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <vector>

#include "files/model_file.h"

namespace trivet {

/// Makes `tensor` read its bytes from `offset` after the `data_start` of `file`. Checks the shape and the
/// bounds.
void place_tensor(Tensor& tensor, const std::shared_ptr<WeightFile>& file, uint64_t data_start,
                  uint64_t offset);

/// Throws if two tensors have the same name.
void check_names(const std::vector<Tensor>& tensors, const std::filesystem::path& path);

}  // namespace trivet
