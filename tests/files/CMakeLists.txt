trivet_test(files trivet_tools)
