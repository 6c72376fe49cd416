trivet_test(ops trivet_test_support)
