trivet_test(self_check trivet_tools trivet_test_support)
target_sources(test_self_check PRIVATE ../engine/tiny_model.cpp)
