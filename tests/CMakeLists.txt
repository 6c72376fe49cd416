find_package(GTest REQUIRED)

foreach(folder support base format text fuzz device kernels runtime cpu reference ops hip sycl checks engine library)
  add_subdirectory(${folder})
endforeach()
