// The module that the kernel library loads. It hands over to the module that suits the processor.
#include "backends/cpu/instruction_set.h"
#include "base/fail.h"
#include "base/os/environment.h"
#include "base/os/own_folder.h"
#include "base/os/shared_library.h"
#include "capi/kernels/module.h"

void trivet_run(const trivet_queue& queue, const trivet::library::Work& work) {
  using namespace trivet;
  using namespace trivet::cpu;
  static const auto run = [] {
    const auto name = choose_instruction_set(instruction_sets(), environment_variable("TRIVET_CPU_ISA"));
    void* symbol = load_symbol(own_folder() / fmt::format("libtrivet-kernels-cpu-{}.so", name), "trivet_run");
    return reinterpret_cast<decltype(&trivet_run)>(symbol);
  }();
  run(queue, work);
}
