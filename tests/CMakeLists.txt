find_package(GTest REQUIRED)

foreach(folder support base files text fuzz device kernels backends_common cpu reference ops hip sycl self_check engine library)
  add_subdirectory(${folder})
endforeach()
