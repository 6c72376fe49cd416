trivet_test(device trivet_test_support)

# One module that works, one from another release and one whose hardware is absent.
set(folder ${CMAKE_CURRENT_BINARY_DIR}/modules)
foreach(name sycl cuda cpu)
  add_library(fake_${name} MODULE modules/${name}.cpp)
  set_target_properties(fake_${name} PROPERTIES OUTPUT_NAME trivet-${name} LIBRARY_OUTPUT_DIRECTORY ${folder})
  target_include_directories(fake_${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  add_dependencies(test_device fake_${name})
endforeach()

# For tests/python/devices/test_splits.py.
if(TARGET trivet_mpi)
  pkg_check_modules(open_mpi REQUIRED QUIET IMPORTED_TARGET ompi-c)
  add_library(mpi-audit MODULE modules/mpi_audit.cpp)
  set_target_properties(mpi-audit PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${folder})
  target_compile_definitions(mpi-audit PRIVATE OMPI_SKIP_MPICXX)
  target_link_libraries(mpi-audit PRIVATE PkgConfig::open_mpi)
  add_dependencies(test_device mpi-audit)
endif()
