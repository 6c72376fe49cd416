trivet_test(checks trivet_engine trivet_test_support)
target_sources(test_checks PRIVATE ../engine/tiny_model.cpp)
