// ProjectOp and GatedProjectOp over shapes and options. src/ops/reference derives the tolerances.

#include "ops/projection_test_base.h"
#include "support/activations.h"

namespace trivet::test {
namespace {

using enum TensorType;

class Project : public ProjectionTestBase {};

TEST_P(Project, EveryFormat) {
  for (const TypeInfo& format : kTensorTypes) {
    for (const int tokens : kTokenCounts) {
      check({.matrices = {{format.type, 64}}, .columns = 512, .tokens = tokens});
      check({.matrices = {{format.type, 64}}, .columns = 768, .tokens = tokens, .norm = true});
    }
  }
}

TEST_P(Project, OddRowCounts) {
  for (const TypeInfo& format : kOneFormatPerKernel) {
    for (const int rows : {1, 7, 33, 131}) {
      for (const int tokens : {1, 5, 35})
        check({.matrices = {{format.type, rows}}, .tokens = tokens, .bias = true});
    }
  }
}

TEST_P(Project, OddColumnCountsInFloatFormats) {
  for (const TensorType type : {F32, F16, BF16}) {
    for (const int columns : {1, 7, 50, 333}) {
      for (const int tokens : {1, 5, 35}) {
        check({.matrices = {{type, 37}}, .columns = columns, .tokens = tokens, .norm = columns > 7});
      }
    }
  }
}

TEST_P(Project, ColumnCountsThatFillNoWideTile) {
  for (const TensorType type : {F32, F16, BF16, Q8_0, Q4_0, Q5_0, Q4_1, Q5_1, MXFP4, IQ4_NL}) {
    for (const int columns : {32, 96, 576, 1056}) {
      for (const int tokens : {1, 5, 35}) {
        check({.matrices = {{type, 37}}, .columns = columns, .tokens = tokens, .norm = tokens != 5});
      }
    }
  }
}

TEST_P(Project, LongRows) {
  for (const TypeInfo& format : kOneFormatPerKernel) {
    for (const int tokens : {1, 8, 19})
      check({.matrices = {{format.type, 35}}, .columns = 14336, .tokens = tokens, .accumulate = true});
  }
  for (const int tokens : {1, 8, 19}) {
    check({.matrices = {{Q4_K, 9}}, .columns = 28672, .tokens = tokens, .norm = true});
    check({.matrices = {{Q5_0, 9}}, .columns = 29600, .tokens = tokens});
  }
}

TEST_P(Project, ManyRows) {
  for (const TypeInfo& format : kOneFormatPerKernel) {
    for (const int tokens : {1, 19}) check({.matrices = {{format.type, 3001}}, .tokens = tokens});
  }
  check({.matrices = {{Q8_0, 70001}}, .columns = 32, .norm = true});
}

// A work-group of CUDA's kernel for few tokens takes several bands of rows only if they overfill the GPU.
TEST_P(Project, ManyRowsAndFewTokens) {
  const int rows = device().info().kind < DeviceKind::Cpu ? 6701 : 9;
  for (const int tokens : {5, 16}) {
    check({.matrices = {{Q4_K, rows}, {Q4_K, 70}, {Q6_K, rows / 2}}, .tokens = tokens, .bias = true});
    check({.matrices = {{Q8_0, rows}, {Q8_0, rows}}, .columns = 2080, .tokens = tokens, .gated = true});
    check({.matrices = {{F16, rows}}, .columns = 1100, .tokens = tokens, .accumulate = true});
  }
}

TEST_P(Project, ManyTokens) {
  for (const TypeInfo& format : kOneFormatPerKernel) {
    for (const int tokens : {129, 261})
      check({.matrices = {{format.type, 70}}, .tokens = tokens, .norm = true});
  }
  check({.matrices = {{Q4_K, 256}}, .columns = 1024, .tokens = 512, .accumulate = true});
}

// A large GPU picks its widest tiles only if narrower ones would overfill it. The CPU has no such choice.
TEST_P(Project, ManyRowsAndManyTokens) {
  const bool is_gpu = device().info().kind < DeviceKind::Cpu;
  for (const TensorType type : {Q8_0, Q4_0, Q5_0, Q4_K, Q5_K, Q6_K, MXFP4, IQ4_XS, Q2_K, IQ3_S}) {
    check({.matrices = {{type, is_gpu ? 5701 : 9}}, .columns = 512, .tokens = 257, .accumulate = true});
  }
}

TEST_P(Project, SeveralProjectionsOfMixedFormats) {
  const std::vector<std::vector<MatrixShape>> mixes{
      {{Q4_K, 128}, {Q4_K, 32}, {Q6_K, 32}}, {{Q4_K, 45}, {Q4_K, 13}, {Q4_K, 13}},
      {{Q5_0, 33}, {Q8_0, 7}, {Q5_K, 65}},   {{Q4_0, 37}, {F16, 21}, {Q6_K, 5}},
      {{F32, 9}, {BF16, 40}, {F16, 3}},      {{F32, 35}, {Q4_K, 35}},
      {{Q2_K, 9}, {Q5_1, 7}, {Q3_K, 5}},     {{IQ4_NL, 9}, {MXFP4, 7}, {IQ4_XS, 5}},
      {{IQ3_S, 9}, {IQ2_XS, 7}, {IQ1_M, 5}}};
  for (const std::vector<MatrixShape>& matrices : mixes) {
    for (const int tokens : kTokenCounts) {
      check({.matrices = matrices, .columns = 512, .tokens = tokens, .norm = true, .bias = true});
    }
  }
}

TEST_P(Project, EveryCombinationOfNormBiasAndAccumulation) {
  for (int options = 0; options < 8; ++options) {
    for (const int tokens : {1, 5, 35}) {
      check({.matrices = {{Q4_K, 37}, {F16, 19}},
             .tokens = tokens,
             .norm = (options & 1) != 0,
             .bias = (options & 2) != 0,
             .accumulate = (options & 4) != 0});
    }
  }
}

TEST_P(Project, WritesOnlyItsColumnsOfAWiderBuffer) {
  for (const TypeInfo& format : kOneFormatPerKernel) {
    for (const int tokens : {1, 5, 35}) {
      for (const bool accumulate : {false, true}) {
        check({.matrices = {{format.type, 64}, {format.type, 19}},
               .tokens = tokens,
               .accumulate = accumulate,
               .first_column = 3,
               .gap = accumulate ? 2 : 5});
      }
    }
  }
}

TRIVET_ON_EVERY_DEVICE(Project);

class GatedProject : public ProjectionTestBase {};

TEST_P(GatedProject, EveryFormat) {
  for (const TypeInfo& format : kTensorTypes) {
    for (const int tokens : kTokenCounts) {
      check({.matrices = {{format.type, 64}, {format.type, 64}},
             .columns = 512,
             .tokens = tokens,
             .gated = true,
             .norm = true});
    }
  }
}

TEST_P(GatedProject, OddShapesInAWiderBuffer) {
  for (const TypeInfo& format : kTensorTypes) {
    const int columns = format.block_weights == 1 ? 333 : 3 * format.block_weights;
    for (const int rows : {1, 131}) {
      for (const int tokens : {1, 5, 35}) {
        check({.matrices = {{format.type, rows}, {format.type, rows}},
               .columns = columns,
               .tokens = tokens,
               .gated = true,
               .first_column = 3,
               .gap = 1});
      }
    }
  }
}

TEST_P(GatedProject, GateAndUpOfDifferentFormats) {
  for (const auto& [gate, up] :
       {std::pair{Q4_K, Q6_K}, {Q8_0, Q5_K}, {F16, Q4_0}, {Q5_0, F32}, {BF16, F16}, {IQ2_S, IQ3_XXS}}) {
    for (const int tokens : kTokenCounts) {
      check({.matrices = {{gate, 45}, {up, 45}}, .tokens = tokens, .gated = true, .norm = true});
    }
  }
}

TEST_P(GatedProject, EveryActivation) {
  std::vector<Activation> activations{{.sharpness = 1.702F}, {.limit = 0.7F}, {.up_offset = 1}};
  for (const auto function : kActivationFunctions) activations.push_back({function});
  for (const Activation& activation : activations) {
    for (const int tokens : {1, 3, 8, 70}) {
      for (const TensorType up : {F16, Q4_K}) {
        check({.matrices = {{F16, 45}, {up, 45}},
               .tokens = tokens,
               .gated = true,
               .activation = activation,
               .first_column = 3,
               .gap = 1});
      }
    }
  }
}

TEST_P(GatedProject, GeluOfValuesBeyondF16) {
  const RowEdit edit = [](int, std::span<float> x) {
    for (float& value : x) value *= 1e5F;
  };
  for (const int tokens : kTokenCounts) {
    check({.matrices = {{Q4_K, 19}, {Q4_K, 19}},
           .tokens = tokens,
           .gated = true,
           .activation = {Activation::Function::GeluTanh},
           .edit = edit});
  }
}

TEST_P(GatedProject, LargeShapes) {
  for (const TensorType type : {F16, Q5_0, Q4_K}) {
    for (const int tokens : {1, 19}) {
      check({.matrices = {{type, 2049}, {type, 2049}}, .tokens = tokens, .gated = true});
      check({.matrices = {{type, 17}, {type, 17}},
             .columns = 14336,
             .tokens = tokens,
             .gated = true,
             .norm = true});
    }
    check({.matrices = {{type, 70}, {type, 70}}, .tokens = 261, .gated = true, .norm = true});
  }
}

TRIVET_ON_EVERY_DEVICE(GatedProject);

}  // namespace
}  // namespace trivet::test
