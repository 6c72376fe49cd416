#include "link/communicator.h"

#include <filesystem>

#include "base/fail.h"
#include "base/log.h"
#include "base/os/environment.h"
#include "base/os/own_folder.h"
#include "base/os/shared_library.h"

namespace trivet {

namespace {

/// Slurm's srun and MPICH's mpirun start copies that know nothing of each other. That may be what is wanted.
void warn_of_other_launchers() {
  for (const char* variable : {"SLURM_STEP_NUM_TASKS", "PMI_SIZE"}) {
    const std::string count = environment_variable(variable).value_or("1");
    if (count == "1") continue;
    return log_warning(fmt::format(
        "{} is {}, but this process runs the whole model; to split it, start Trivet with Open MPI's mpirun",
        variable, count));
  }
}

}  // namespace

std::unique_ptr<Communicator> join_communicator() {
  const std::optional<std::string> ranks = environment_variable("OMPI_COMM_WORLD_SIZE");
  if (!ranks) warn_of_other_launchers();
  if (ranks.value_or("1") == "1") return nullptr;
  const std::filesystem::path module = backend_folder() / "libtrivet-mpi.so";
  if (!std::filesystem::exists(module)) {
    fail("mpirun started several ranks, but {} is missing; install Open MPI (libopenmpi-dev) and build again",
         module.string());
  }
  // This plugin of MPI's would load the system's OpenCL loader, which then hides the one that SYCL brings.
  suggest_environment_variable("HWLOC_PLUGINS_BLACKLIST", "hwloc_opencl");
  return std::unique_ptr<Communicator>(
      reinterpret_cast<decltype(&trivet_communicator)>(load_symbol(module, "trivet_communicator"))());
}

}  // namespace trivet
