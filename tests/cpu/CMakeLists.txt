trivet_test(cpu trivet_test_support trivet_cpu_choice trivet_kernels)

# The op suite and this one, on each instruction set. One that the processor lacks is skipped, and the
# output names what is missing.
get_target_property(instruction_sets trivet_cpu INSTRUCTION_SETS)
foreach(set IN LISTS instruction_sets)
  foreach(suite cpu ops)
    add_test(NAME ${suite}-${set} COMMAND test_${suite} --gtest_filter=*/CPU)
    set_tests_properties(${suite}-${set} PROPERTIES
      ENVIRONMENT "TRIVET_CPU_ISA=${set};TRIVET_TEST_DEVICES=CPU"
      SKIP_REGULAR_EXPRESSION "which needs a processor with")
  endforeach()
endforeach()
