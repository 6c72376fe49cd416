#include "backends/sycl/kernel_set.h"

#include <algorithm>

#include "backends/sycl/families.h"
#include "backends/sycl/kernels.h"
#include "base/fail.h"
#include "base/log.h"

namespace trivet::sycl_backend {
namespace {

template <int kWidth, int... kOthers>
kernels::KernelTable portable_among(int width) {
  if (width == kWidth) {
    return portable<kWidth>(
        {compressed_ops<kWidth>, expert_ops<kWidth>, hyper_ops<kWidth>, recurrent_ops<kWidth>});
  }
  if constexpr (sizeof...(kOthers) > 0) return portable_among<kOthers...>(width);
  fail("this build has no kernels for sub-groups of {}; add that to TRIVET_SYCL_WIDTHS", width);
}

constexpr std::initializer_list<int> kVariantWidths{TRIVET_VARIANT_WIDTHS};

[[maybe_unused]] void add_dp4a(kernels::KernelSet& set, const IntegerKernels& integer, bool preferred) {
  set.add_matvec("dp4a", integer.matvec, preferred, integer.experts);
  set.add_matmul("dp4a-matmul", integer.matmul, preferred);
}

void add_stand_ins([[maybe_unused]] kernels::KernelSet& set, [[maybe_unused]] const Profile& profile) {
#ifdef TRIVET_WITH_STAND_INS
  if (profile.xmx == Offer::StandIn) set.add_matrix_unit("xmx", xmx_stand_in(profile.width), false);
  if (profile.dp4a == Offer::StandIn) add_dp4a(set, dp4a_stand_in(profile.width), false);
  if (profile.amd_stand_ins) add_amd_stand_ins(set);
#endif
}

template <int kWidth>
kernels::KernelSet with_variants(kernels::KernelTable table, const Profile& profile) {
  if constexpr (std::ranges::count(kVariantWidths, kWidth) == 0) {
    if (profile.dp4a == Offer::Preferred)
      log_warning("this build lacks the fast kernels for this Intel GPU; run scripts/setup again");
    return kernels::KernelSet(table);
  } else {
    if constexpr (kWidth == 8) table = portable_8(table);
    kernels::KernelSet set(table);
    if (profile.xmx >= Offer::Optional)
      set.add_matrix_unit("xmx", xmx<kWidth>(), profile.xmx == Offer::Preferred);
    if (profile.dp4a >= Offer::Optional) add_dp4a(set, dp4a<kWidth>(), profile.dp4a == Offer::Preferred);
    return set;
  }
}

}  // namespace

kernels::KernelSet kernels_for(const Profile& profile) {
  const kernels::KernelTable table = portable_among<TRIVET_WIDTHS>(std::max(profile.width, 16));
  kernels::KernelSet set =
      profile.width == 8 ? with_variants<8>(table, profile) : with_variants<16>(table, profile);
  add_stand_ins(set, profile);
  return set;
}

}  // namespace trivet::sycl_backend
