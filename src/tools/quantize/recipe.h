// Which weight format each tensor gets when a model is quantized.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "files/model_file.h"

namespace trivet {

/// A kind of file, such as Q4_K_M, with the mix of formats that llama.cpp gives it.
struct Recipe {
  std::string_view name;
  /// GGUF's `general.file_type`.
  int64_t file_type;
  TensorType matrices;
  /// For the output matrix, or the embedding when the two are tied.
  TensorType output;
  /// For the value and down matrices of the outer layers, and of every third layer between.
  TensorType sensitive;
  /// For tensors that hold a matrix for each expert, if they have a format of their own.
  std::optional<TensorType> experts;

  TensorType type_for(const Tensor& tensor, const ModelFile& model) const;
};

inline constexpr std::array kRecipes{
    Recipe{"Q1_0", 40, TensorType::Q1_0, TensorType::Q1_0, TensorType::Q1_0},
    Recipe{"Q2_0", 41, TensorType::Q2_0, TensorType::Q2_0, TensorType::Q2_0},
    Recipe{"Q4_0", 2, TensorType::Q4_0, TensorType::Q6_K, TensorType::Q4_0},
    Recipe{"Q4_1", 3, TensorType::Q4_1, TensorType::Q6_K, TensorType::Q4_1},
    Recipe{"Q4_K_M", 15, TensorType::Q4_K, TensorType::Q6_K, TensorType::Q6_K},
    Recipe{"IQ4_NL", 25, TensorType::IQ4_NL, TensorType::Q6_K, TensorType::IQ4_NL},
    Recipe{"IQ4_XS", 30, TensorType::IQ4_XS, TensorType::Q6_K, TensorType::IQ4_XS},
    Recipe{"MXFP4", 38, TensorType::MXFP4, TensorType::Q8_0, TensorType::MXFP4},
    Recipe{"MXFP4_MOE", 38, TensorType::Q8_0, TensorType::Q8_0, TensorType::Q8_0, TensorType::MXFP4},
    Recipe{"Q5_0", 8, TensorType::Q5_0, TensorType::Q6_K, TensorType::Q5_0},
    Recipe{"Q5_1", 9, TensorType::Q5_1, TensorType::Q6_K, TensorType::Q5_1},
    Recipe{"Q5_K_M", 17, TensorType::Q5_K, TensorType::Q6_K, TensorType::Q6_K},
    Recipe{"Q6_K", 18, TensorType::Q6_K, TensorType::Q6_K, TensorType::Q6_K},
    Recipe{"Q8_0", 7, TensorType::Q8_0, TensorType::Q8_0, TensorType::Q8_0},
    Recipe{"F16", 1, TensorType::F16, TensorType::F16, TensorType::F16},
    Recipe{"BF16", 32, TensorType::BF16, TensorType::BF16, TensorType::BF16},
    Recipe{"F32", 0, TensorType::F32, TensorType::F32, TensorType::F32},
};

/// Null if there is none of that name, in any letter case.
const Recipe* find_recipe(std::string_view name);

/// "Q4_0, Q4_K_M, ...".
std::string recipe_names();

}  // namespace trivet
