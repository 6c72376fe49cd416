# One program holds every target. scripts/fuzz builds it with clang; other builds only show it to clang-tidy.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
# The protocols' readers, which need no running model and none of the HTTP server.
set(protocols ${PROJECT_SOURCE_DIR}/src/server/protocols)
file(GLOB_RECURSE readers CONFIGURE_DEPENDS ${protocols}/*request.cpp ${protocols}/*_fields.cpp)
list(APPEND readers ${protocols}/common/content.cpp ${protocols}/common/messages.cpp
  ${protocols}/common/unsupported.cpp ${PROJECT_SOURCE_DIR}/src/serving/pool/keep_alive.cpp
  ${PROJECT_SOURCE_DIR}/src/serving/embedding/input_format.cpp)
add_executable(trivet_fuzz EXCLUDE_FROM_ALL ${sources} ${readers} ../chat/toy_chat.cpp ../fixtures/toy_vocabulary.cpp)
target_include_directories(trivet_fuzz PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(trivet_fuzz PRIVATE trivet_models trivet_chat)
target_link_options(trivet_fuzz PRIVATE -fsanitize=fuzzer)
