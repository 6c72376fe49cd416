set(TRIVET_MPI AUTO CACHE STRING "Build the MPI module: ON, OFF or AUTO (if Open MPI is found)")
if(NOT TRIVET_MPI)
  return()
endif()

pkg_check_modules(open_mpi QUIET IMPORTED_TARGET ompi-c)
if(NOT open_mpi_FOUND)
  trivet_skip_backend(MPI "Open MPI was not found; install libopenmpi-dev")
  return()
endif()

trivet_backend(mpi communicator.cpp)
target_compile_definitions(trivet_mpi PRIVATE OMPI_SKIP_MPICXX)
target_link_libraries(trivet_mpi PRIVATE trivet_base PkgConfig::open_mpi)
