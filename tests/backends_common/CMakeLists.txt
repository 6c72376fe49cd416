trivet_test(backends_common trivet_backends_common trivet_test_support)

add_library(fake-nccl MODULE modules/nccl.cpp)
set_target_properties(fake-nccl PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/modules)
add_dependencies(test_backends_common fake-nccl)
