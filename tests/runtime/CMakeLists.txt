trivet_test(runtime trivet_runtime)
