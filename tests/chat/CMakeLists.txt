trivet_test(chat trivet_test_fixtures)
# The tests write their chats in OpenAI's form.
target_sources(test_chat PRIVATE ../../src/server/protocols/openai/chat_request.cpp
  ../../src/server/protocols/openai/messages.cpp)
