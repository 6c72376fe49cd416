// The arguments of every matvec and matmul kernel, which serve both ProjectOp and GatedProjectOp.
#pragma once

#include "kernels/activation.h"
#include "kernels/formats/formats.h"
#include "kernels/matmul/token_groups.h"
#include "ops/ops.h"

namespace trivet::kernels {

enum class Epilogue : uint8_t {
  Store,
  Accumulate,
  Gate,      ///< out = gate(value) * (up * x), where `up` has the format of the only part
  Multiply,  ///< out *= up_clamp(value): the last step of a GatedProjectOp that Gate cannot do
};

/// A projection, and the work-groups that compute it.
struct Part : Projection {
  int first_group = 0;
  int groups = 0;

  TRIVET_DEVICE float* at(int token, int row) const { return row_at(out, token, out_stride) + row; }
  TRIVET_DEVICE float bias_of(int row) const { return bias != nullptr ? bias[row] : 0.0F; }
};

struct MatmulArgs {
  const float* x = nullptr;
  int tokens = 0;
  int columns = 0;
  RmsNorm norm;
  std::array<Part, ProjectOp::kMaxProjections> parts;
  int part_count = 0;
  Epilogue epilogue = Epilogue::Store;
  const std::byte* up = nullptr;
  /// The members of Gate's CubicGate, or of Multiply's UpClamp. A member for each would take registers enough
  /// to make the F32 matvec spill on Intel.
  std::array<float, 2> epilogue_constants{};
  TokenGroups groups;  ///< only for the experts' grouped matmuls

  constexpr CubicGate gate() const { return {epilogue_constants[0], epilogue_constants[1]}; }
  constexpr UpClamp up_clamp() const { return {epilogue_constants[0], epilogue_constants[1]}; }

  constexpr bool gated() const { return epilogue == Epilogue::Gate; }
  constexpr bool reads_output() const {
    return epilogue == Epilogue::Accumulate || epilogue == Epilogue::Multiply;
  }

  constexpr bool grouped() const { return groups.tiles != nullptr; }
  constexpr int token_tiles(int size) const {
    return grouped() ? groups.most_tiles(size) : ceil_div(tokens, size);
  }
  /// The tile lists are written before the input is staged, so a kernel may call this before
  /// `wait_for_previous`.
  TRIVET_DEVICE TokenTile token_tile(int size, int index) const {
    if (grouped()) return groups.list(size)[index];
    return {index * size, tokens, 0};
  }

  /// Gives each part `groups_for(part)` work-groups, and returns their total.
  template <class Count>
  int assign_groups(Count groups_for) {
    int total = 0;
    for (int i = 0; i < part_count; ++i) {
      parts[i].first_group = total;
      parts[i].groups = groups_for(parts[i]);
      total += parts[i].groups;
    }
    return total;
  }

  /// The part that a work-group computes. It indexes by constants alone: a run-time index would move the
  /// kernel's arguments to scratch memory.
  TRIVET_DEVICE Part part_of(int group) const {
    Part part = parts[0];
#pragma unroll
    for (int i = 1; i < ProjectOp::kMaxProjections; ++i) {
      if (part_count > i && group >= parts[i].first_group) part = parts[i];
    }
    return part;
  }

  /// Like `part_of`, for Intel's compiler, which turns even that selection into a run-time index. With this
  /// form, other compilers would no longer know that the pointers are global.
  TRIVET_DEVICE Part part_by_words(int group) const {
    using Words = std::array<uint64_t, sizeof(Part) / sizeof(uint64_t)>;
    auto chosen = std::bit_cast<Words>(parts[0]);
#pragma unroll
    for (int i = 1; i < ProjectOp::kMaxProjections; ++i) {
      const auto words = std::bit_cast<Words>(parts[i]);
      const bool is_reached = part_count > i && group >= parts[i].first_group;
#pragma unroll
      for (size_t j = 0; j < words.size(); ++j)
        chosen[j] = is_reached ? uint64_t{words[j]} : uint64_t{chosen[j]};
    }
    return std::bit_cast<Part>(chosen);
  }
};

/// Calls launch(format, args) for each set of parts that one format's kernels can read.
template <class Launch>
void for_each_format(MatmulArgs rest, Launch launch) {
  while (rest.part_count > 0) {
    with_format(rest.parts[0].weights.type, [&]<class Format>(Format format) {
      const MatmulArgs all = rest;
      MatmulArgs taken = rest;
      taken.part_count = rest.part_count = 0;
      for (int i = 0; i < all.part_count; ++i) {
        const TensorType type = all.parts[i].weights.type;
        bool readable = serves<Format>(type);
        if constexpr (HasCompanion<Format>) readable = readable || type == Format::Companion::kType;
        MatmulArgs& chosen = readable ? taken : rest;
        chosen.parts[chosen.part_count++] = all.parts[i];
      }
      launch(format, taken);
    });
  }
}

/// In a kernel of `Format`, calls kernel.run<F>(t, part) with the format that the work-group's part has.
template <class Format, class Kernel, Thread T>
TRIVET_DEVICE void run_part(const Kernel& kernel, const T& t, const Part& part) {
  if constexpr (HasCompanion<Format>) {
    if (part.weights.type != Format::kType) return kernel.template run<typename Format::Companion>(t, part);
  }
  kernel.template run<Format>(t, part);
}

}  // namespace trivet::kernels
