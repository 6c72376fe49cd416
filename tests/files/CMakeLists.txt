trivet_test(files trivet_models)
