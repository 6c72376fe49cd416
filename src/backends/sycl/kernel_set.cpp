#include "backends/sycl/kernel_set.h"

#include "backends/sycl/families.h"
#include "backends/sycl/kernels.h"
#include "base/fail.h"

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

kernels::MatrixKernels xmx(const Profile& profile) {
  if (profile.xmx == Offer::StandIn) return xmx_stand_in(profile.width);
  return profile.width == 8 ? xmx_8() : xmx_16();
}

[[maybe_unused]] kernels::KernelSet with_variants(const kernels::KernelTable& table, const Profile& profile) {
  kernels::KernelSet set(profile.width == 8 ? portable_8(table) : table);
  if (profile.xmx != Offer::None) set.add_matrix_unit("xmx", xmx(profile), profile.xmx == Offer::Preferred);
  if (profile.dp4a != Offer::None) {
    const IntegerKernels integer =
        profile.dp4a == Offer::StandIn ? dp4a_stand_in(profile.width) : dp4a(profile.width);
    set.add_matvec("dp4a", integer.matvec, profile.dp4a == Offer::Preferred, integer.experts);
    set.add_matmul("dp4a-matmul", integer.matmul, profile.dp4a == Offer::Preferred);
  }
#ifdef TRIVET_WITH_AMD_STAND_INS
  if (profile.amd_stand_ins) add_amd_stand_ins(set);
#endif
  return set;
}

}  // namespace

kernels::KernelSet kernels_for(const Profile& profile) {
  const kernels::KernelTable table = portable_among<TRIVET_WIDTHS>(std::max(profile.width, 16));
  if constexpr (TRIVET_WITH_VARIANTS) return with_variants(table, profile);
  return kernels::KernelSet(table);
}

}  // namespace trivet::sycl_backend
