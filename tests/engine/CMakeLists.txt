trivet_test(engine trivet_tools trivet_test_fixtures)

# The Python tests compare this program's guesses with those of a draft head in PyTorch.
add_executable(guess_probe probe/guess_probe.cpp)
target_compile_options(guess_probe PRIVATE -O0)
target_link_libraries(guess_probe PRIVATE trivet_serving)
