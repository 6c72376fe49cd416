// The kernel library's module.
#include <unordered_map>

#include "backends/sycl/families.h"
#include "backends/sycl/host/profile.h"
#include "backends/sycl/host/selection.h"
#include "backends/sycl/query.h"
#include "backends/sycl/queue.h"
#include "capi/kernels/module.h"
#include "capi/kernels/one_runtime.h"

namespace trivet::sycl_backend {
namespace {

template <int kWidth, int... kOthers>
kernels::Families families_among(int width) {
  if (width == kWidth) return {.hyper = hyper_ops<kWidth>, .recurrent = recurrent_ops<kWidth>};
  if constexpr (sizeof...(kOthers) > 0) return families_among<kOthers...>(width);
  throw Error("this build has no kernels for sub-groups of " + std::to_string(width) +
              "; add that to TRIVET_SYCL_WIDTHS");
}

/// What is cached for each device. The caller's queue is not kept, since a copy would prolong its life.
struct Target {
  explicit Target(const sycl::device& device) : name(device.get_info<info::name>()) {
    const DeviceFacts facts = facts_of(device);
    if (const std::string reason = obstacle(facts); !reason.empty())
      throw Error(name + " cannot run the kernels: " + reason);
    const Profile profile = profile_of(facts, Overrides::from_environment());
    shape = {profile.resident_groups, device.get_info<info::local_mem_size>()};
    families = families_among<TRIVET_WIDTHS>(std::max(profile.width, 16));
  }

  std::string name;
  kernels::Queue shape;
  kernels::Families families{};
};

void run_on_queue(const sycl::queue& queue, const library::Work& work) {
  if (!queue.is_in_order())
    throw Error("the sycl::queue is out of order; create it with the property in_order");
  thread_local std::unordered_map<sycl::device, Target> targets;
  const sycl::device device = queue.get_device();
  const Target& target = targets.try_emplace(device, device).first->second;
  SyclQueue own{target.shape, target.name, queue};
  work({*target.families.hyper(own), *target.families.recurrent(own, nullptr)});
}

void run_on_processor(const library::Work& work) {
  // Never destroyed, as the runtime may be gone by then.
  static auto& queue = *new sycl::queue(sycl::cpu_selector_v, sycl::property::queue::in_order{});
  run_on_queue(queue, work);
  queue.wait_and_throw();
}

}  // namespace
}  // namespace trivet::sycl_backend

void trivet_run(const trivet_queue& queue, const trivet::library::Work& work) {
  using namespace trivet;
  using namespace trivet::sycl_backend;
  if (queue.stream == nullptr) return run_on_processor(work);
  [[maybe_unused]] static const bool kIsShared = library::require_one_runtime("libsycl.so", "oneAPI");
  run_on_queue(*static_cast<const sycl::queue*>(queue.stream), work);
}
