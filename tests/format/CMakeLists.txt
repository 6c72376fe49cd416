trivet_test(format trivet_format)
