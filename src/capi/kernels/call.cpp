#include "capi/kernels/call.h"

#include <array>
#include <atomic>

#include "base/os/own_folder.h"
#include "base/os/shared_library.h"

namespace trivet::library {
namespace {

using Run = decltype(&trivet_run);

struct Module {
  const char* name;
  const char* compiler;
  std::atomic<Run> run = nullptr;
};

/// Indexed by the C API's backend number.
std::array<Module, 4> modules{
    {{"cpu", "a C++ compiler"}, {"cuda", "nvcc"}, {"hip", "hipcc"}, {"sycl", "icpx"}}};

thread_local std::string last_error;

Run load(const Module& module) {
  const std::filesystem::path file =
      kernel_module_folder() / fmt::format("libtrivet-kernels-{}.so", module.name);
  if (!std::filesystem::exists(file)) {
    refuse(TRIVET_UNAVAILABLE, "this build has no {} backend ({} is missing); build again with {} on PATH",
           module.name, file.string(), module.compiler);
  }
  try {
    return reinterpret_cast<Run>(load_symbol(file, "trivet_run"));
  } catch (const Error& error) {
    throw Refusal(TRIVET_UNAVAILABLE, error.what());
  }
}

}  // namespace

void run_on(const trivet_queue& queue, const Work& work) {
  if (static_cast<size_t>(queue.backend) >= modules.size())
    refuse(TRIVET_BAD_VALUE, "the queue's backend is {}, which names none", queue.backend);
  Module& module = modules[queue.backend];
  // Threads that race here get the same address from the system's loader.
  if (module.run == nullptr) module.run = load(module);
  module.run.load()(queue, work);
}

trivet_status report_failure(const char* function) noexcept {
  const auto report = [function](trivet_status status, const char* reason) {
    last_error = fmt::format("{}: {}", function, reason);
    return status;
  };
  try {
    throw;
  } catch (const Refusal& refusal) {
    return report(refusal.status, refusal.what());
  } catch (const std::exception& error) {
    return report(TRIVET_FAILED, error.what());
  } catch (...) {
    return report(TRIVET_FAILED, "the device's runtime threw an exception of an unknown type");
  }
}

std::byte* take_scratch(const trivet_queue* queue, trivet_scratch* scratch, size_t bytes) {
  if (scratch == nullptr) refuse(TRIVET_BAD_VALUE, "scratch is NULL");
  if (queue == nullptr) scratch->bytes = bytes;
  if (queue == nullptr || bytes == 0) return nullptr;
  const size_t given = scratch->data != nullptr ? scratch->bytes : 0;
  if (given < bytes) refuse(TRIVET_BAD_VALUE, "scratch has {} bytes, but needs {}", given, bytes);
  if (reinterpret_cast<uintptr_t>(scratch->data) % 16 != 0)
    refuse(TRIVET_BAD_VALUE, "scratch does not start on a multiple of 16 bytes");
  return static_cast<std::byte*>(scratch->data);
}

}  // namespace trivet::library

using namespace trivet;
using namespace trivet::library;

const char* trivet_last_error() { return last_error.c_str(); }

trivet_status trivet_prepare(const trivet_queue* queue) {
  try {
    if (queue == nullptr) refuse(TRIVET_BAD_VALUE, "queue is NULL");
    run_on(*queue, Work([](const OpTable& /*ops*/) {}));
    return TRIVET_OK;
  } catch (...) {
    return report_failure("prepare");
  }
}
