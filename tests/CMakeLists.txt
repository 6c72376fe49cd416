find_package(GTest REQUIRED)

foreach(folder support base format text device kernels cpu reference ops checks engine)
  add_subdirectory(${folder})
endforeach()
