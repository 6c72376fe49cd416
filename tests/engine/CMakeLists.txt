trivet_test(engine trivet_server trivet_serving trivet_test_support)
target_sources(test_engine PRIVATE ../text/toy_vocabulary.cpp)
