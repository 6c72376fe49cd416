trivet_test(ops trivet_test_support)
trivet_optimize_lightly(test_ops)
# The longest by far, so it starts first.
set_tests_properties(ops PROPERTIES COST 100)

# These suites launch hundreds of kernels on little data. SYCL's CPU device takes several times as long to optimize
# them as to run them without.
if(TRIVET_TEST_SYCL_UNOPTIMIZED AND TARGET trivet_sycl)
  set(suites Activations Project GatedProject MixExperts Hyper Rows)
  list(TRANSFORM suites APPEND .*/SYCL0)
  list(JOIN suites : filter)
  set_tests_properties(ops PROPERTIES ENVIRONMENT GTEST_FILTER=-${filter})
  add_test(NAME ops-sycl-unoptimized COMMAND test_ops --gtest_filter=${filter})
  set_tests_properties(ops-sycl-unoptimized PROPERTIES COST 90 ENVIRONMENT "TRIVET_TEST_DEVICES=SYCL0;${unoptimized_sycl}")
endif()
