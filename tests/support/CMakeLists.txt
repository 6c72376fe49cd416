trivet_layer(test_support trivet_self_check GTest::gtest)
target_include_directories(trivet_test_support PUBLIC ${PROJECT_SOURCE_DIR}/tests)
add_dependencies(trivet_test_support trivet_backends)
