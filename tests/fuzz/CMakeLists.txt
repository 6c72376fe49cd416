# One program holds every target. scripts/fuzz builds it with clang; other builds only show it to clang-tidy.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(trivet_fuzz EXCLUDE_FROM_ALL ${sources} ../chat/toy_chat.cpp ../fixtures/toy_vocabulary.cpp
  ../../src/server/protocols/openai/chat_request.cpp ../../src/server/protocols/openai/messages.cpp)
target_include_directories(trivet_fuzz PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(trivet_fuzz PRIVATE trivet_models trivet_chat)
target_link_options(trivet_fuzz PRIVATE -fsanitize=fuzzer)
