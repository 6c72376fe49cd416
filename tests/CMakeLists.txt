find_package(GTest REQUIRED)

foreach(folder
    support fixtures base files text chat fuzz device kernels backends_common cpu reference ops hip sycl self_check
    models engine generation tools server library)
  add_subdirectory(${folder})
endforeach()
