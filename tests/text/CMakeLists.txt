trivet_test(text trivet_chat)
# The tests write their chats in OpenAI's form.
target_sources(test_text PRIVATE ../../src/server/protocols/openai_chat_request.cpp
  ../../src/server/protocols/openai_messages.cpp)

# The Python tests compare this program's answers with those of jinja2, tokenizers and transformers.
add_executable(text_probe probe/text_probe.cpp)
target_compile_options(text_probe PRIVATE -O0)
target_link_libraries(text_probe PRIVATE trivet_chat)
