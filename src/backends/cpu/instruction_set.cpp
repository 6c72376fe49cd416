#include "backends/cpu/instruction_set.h"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include <algorithm>

#include "base/comma_list.h"
#include "base/fail.h"

namespace trivet::cpu {
namespace {

#if defined(__x86_64__)

struct CpuidLeaf {
  unsigned eax = 0;
  unsigned ebx = 0;
  unsigned ecx = 0;
  unsigned edx = 0;

  CpuidLeaf(unsigned leaf, unsigned subleaf) { __get_cpuid_count(leaf, subleaf, &eax, &ebx, &ecx, &edx); }
};

// __builtin_cpu_supports also checks that the operating system saves the wide registers. Clang's version does
// not know F16C and AVX-VNNI, so those come from CPUID.
std::vector<InstructionSet> native_sets() {
  constexpr unsigned kAvxVnniBit = 1U << 4;
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                    (CpuidLeaf(1, 0).ecx & bit_F16C) != 0;
  const bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                      __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq") &&
                      __builtin_cpu_supports("avx512vnni");
  return {{"avx512", "AVX-512 F, BW, VL, DQ and VNNI", avx2 && avx512},
          {"avx-vnni", "AVX2 and AVX-VNNI", avx2 && (CpuidLeaf(7, 1).eax & kAvxVnniBit) != 0},
          {"avx2", "AVX2, FMA and F16C", avx2}};
}

#else

std::vector<InstructionSet> native_sets() { return {}; }

#endif

bool is_usable(const InstructionSet& set) { return set.supported && set.built; }

std::string supported_names(std::span<const InstructionSet> sets) {
  std::string names;
  for (const InstructionSet& set : sets) {
    if (is_usable(set)) add_to_list(names, set.name);
  }
  return names;
}

}  // namespace

std::vector<InstructionSet> instruction_sets() {
  std::vector<InstructionSet> sets = native_sets();
  sets.push_back({"portable", "nothing", true});
  for (InstructionSet& set : sets)
    set.built = std::string_view(" " TRIVET_BUILT_SETS " ").find(fmt::format(" {} ", set.name)) !=
                std::string_view::npos;
  return sets;
}

std::string_view choose_instruction_set(std::span<const InstructionSet> sets,
                                        const std::optional<std::string>& forced) {
  if (!forced) {
    const auto fastest = std::ranges::find_if(sets, is_usable);
    if (fastest == sets.end())
      fail("this build has no kernels for this processor; build with scripts/setup --all");
    return fastest->name;
  }
  const auto set = std::ranges::find(sets, *forced, &InstructionSet::name);
  if (set == sets.end()) {
    fail("TRIVET_CPU_ISA is '{}', which names no instruction set; unset it or choose from: {}", *forced,
         supported_names(sets));
  }
  if (!set->supported) {
    fail("TRIVET_CPU_ISA is '{}', which needs a processor with {}; unset it or choose from: {}", *forced,
         set->needs, supported_names(sets));
  }
  if (!set->built) {
    fail("TRIVET_CPU_ISA is '{}', which this build lacks; build with scripts/setup --all, or choose from: {}",
         *forced, supported_names(sets));
  }
  return set->name;
}

}  // namespace trivet::cpu
