find_package(GTest REQUIRED)

option(TRIVET_TEST_SYCL_UNOPTIMIZED "Where SYCL0 is the CPU, save time by not optimizing some suites' kernels" OFF)
set(unoptimized_sycl)
if(TRIVET_TEST_SYCL_UNOPTIMIZED)
  # Without the second variable, the kernels give wrong results.
  set(unoptimized_sycl SYCL_PROGRAM_APPEND_COMPILE_OPTIONS=-cl-opt-disable CL_CONFIG_CPU_O0_VECTORIZATION=True)
endif()

foreach(folder
    support fixtures base files text chat fuzz device kernels backends_common cpu reference ops hip sycl self_check
    models engine generation tools server library)
  add_subdirectory(${folder})
endforeach()
