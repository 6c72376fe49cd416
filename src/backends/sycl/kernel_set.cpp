#include "backends/sycl/kernel_set.h"

#include "backends/sycl/kernels.h"

namespace trivet::sycl_backend {
namespace {

kernels::KernelTable portable(int width) {
  if (width == 8) return portable_8();
  if (width == 16) return portable_16();
  return width == 32 ? portable_32() : portable_64();
}

XmxKernels xmx(const Profile& profile) {
  if (profile.xmx == Offer::StandIn) return xmx_stand_in(profile.width);
  return profile.width == 8 ? xmx_8() : xmx_16();
}

}  // namespace

kernels::KernelSet kernels_for(const Profile& profile) {
  kernels::KernelSet set(portable(profile.width));
  if (profile.dp4a != Offer::None) {
    set.add_matvec("dp4a",
                   profile.dp4a == Offer::StandIn ? dp4a_stand_in(profile.width) : dp4a(profile.width),
                   profile.dp4a == Offer::Preferred);
  }
  if (profile.xmx != Offer::None) {
    set.add_matmul("xmx", xmx(profile).matmul, profile.xmx == Offer::Preferred);
    set.add_prompt_attention("xmx-attention", xmx(profile).attention, profile.xmx == Offer::Preferred);
  }
  return set;
}

}  // namespace trivet::sycl_backend
