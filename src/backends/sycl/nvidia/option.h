#pragma once

namespace trivet::sycl_backend {

/// Set by the CMake option of the same name. Such a build has code for no other device.
#ifdef TRIVET_SYCL_NVIDIA
inline constexpr bool kBuiltForNvidia = true;
#else
inline constexpr bool kBuiltForNvidia = false;
#endif

}  // namespace trivet::sycl_backend
