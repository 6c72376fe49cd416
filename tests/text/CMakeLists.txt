trivet_test(text trivet_test_fixtures)

# The Python tests compare this program's answers with those of jinja2, tokenizers and transformers.
add_executable(text_probe probe/text_probe.cpp)
target_compile_options(text_probe PRIVATE -O0)
target_link_libraries(text_probe PRIVATE trivet_chat trivet_models)

# They compare this one's with those of jsonschema.
add_executable(schema_probe probe/schema_probe.cpp ../fixtures/toy_vocabulary.cpp)
target_include_directories(schema_probe PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_compile_options(schema_probe PRIVATE -O1)
target_link_libraries(schema_probe PRIVATE trivet_text)
