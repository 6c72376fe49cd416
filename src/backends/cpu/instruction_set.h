#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace trivet::cpu {

struct InstructionSet {
  std::string_view name;
  std::string_view needs;  ///< the processor features, as their maker names them
  bool supported = false;
  bool built = true;
};

/// The sets that the backend is written for, from the fastest to "portable", which every processor supports.
std::vector<InstructionSet> instruction_sets();

/// The name of the fastest set that is supported and built, or of the one that TRIVET_CPU_ISA has `forced`.
std::string_view choose_instruction_set(std::span<const InstructionSet> sets,
                                        const std::optional<std::string>& forced);

}  // namespace trivet::cpu
