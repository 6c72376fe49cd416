#pragma once

#include <string>
#include <unordered_map>

#include <sycl/sycl.hpp>

#include "base/error.h"
#include "kernels/thread.h"

namespace trivet::sycl_backend {

namespace oneapi = sycl::ext::oneapi::experimental;

/// Runs `work`, and turns SYCL's exception into an Error that names the device and what was being done.
template <class Work>
auto guard(const std::string& device_name, const char* doing, Work work) {
  try {
    return work();
  } catch (const sycl::exception& error) {
    throw Error(device_name + " failed while " + doing + ": " + error.what() +
                "; update its driver, or use --device CPU");
  }
}

using LocalMemory = sycl::local_accessor<kernels::Words4>;

struct SyclQueue : kernels::Queue {
  std::string device_name;
  sycl::queue queue;

  using KernelId = sycl::kernel_id (*)();
  std::unordered_map<KernelId, int> known_limits;

  template <class Work>
  void guard(const char* doing, Work work) const {
    sycl_backend::guard(device_name, doing, work);
  }

  /// The largest work-group of a kernel, which depends on the registers that the driver's compiler gave it.
  [[gnu::noinline]] int most_threads(KernelId id) {
    if (const auto known = known_limits.find(id); known != known_limits.end()) return known->second;
    const size_t limit = sycl_backend::guard(device_name, "launching a kernel", [&] {
      const sycl::device device = queue.get_device();
      return sycl::get_kernel_bundle<sycl::bundle_state::executable>(queue.get_context(), {device}, {id()})
          .get_kernel(id())
          .get_info<sycl::info::kernel_device_specific::work_group_size>(device);
    });
    return known_limits[id] = static_cast<int>(std::bit_floor(limit));
  }

  /// The part of a launch that depends on the kernel's type. It is kept small, as it is compiled for each.
  using Enqueue = void (*)(sycl::handler&, const sycl::nd_range<3>&, const void* kernel, const LocalMemory&);

  [[gnu::noinline]] void launch(Enqueue enqueue, const void* kernel, kernels::Grid grid, int threads,
                                size_t local) {
    // SYCL's CPU device would allow more local memory than the card that it stands in for.
    if (local > local_bytes)
      throw Error("internal error: a kernel needs more local memory than " + device_name + " has");
    const sycl::range<3> group(1, 1, threads);
    const sycl::nd_range<3> range(sycl::range<3>(grid.z, grid.y, grid.x) * group, group);
    const size_t local_size = std::max<size_t>(1, ceil_div(local, sizeof(kernels::Words4)));
    guard("launching a kernel", [&] {
      // Unlike the queue's own submit, this makes no event.
      oneapi::submit(queue, [&](sycl::handler& handler) {
        enqueue(handler, range, kernel, {local_size, handler});
      });
    });
  }
};

}  // namespace trivet::sycl_backend
