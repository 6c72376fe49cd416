trivet_test(base trivet_base)
