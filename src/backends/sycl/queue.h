#pragma once

#include <string>

#include <sycl/sycl.hpp>

#include "base/error.h"
#include "kernels/thread.h"

namespace trivet::sycl_backend {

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

struct SyclQueue : kernels::Queue {
  std::string device_name;
  sycl::queue queue;

  template <class Work>
  void guard(const char* doing, Work work) const {
    sycl_backend::guard(device_name, doing, work);
  }
};

}  // namespace trivet::sycl_backend
