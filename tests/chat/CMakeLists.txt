# The tests write their chats in OpenAI's form, which the server reads.
trivet_test(chat trivet_test_fixtures trivet_server)
