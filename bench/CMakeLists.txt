add_executable(bench_memory memory.cpp)
target_link_libraries(bench_memory PRIVATE trivet_generation)

add_executable(bench_experts experts.cpp)
target_link_libraries(bench_experts PRIVATE trivet_self_check)

add_executable(bench_formats formats.cpp)
target_link_libraries(bench_formats PRIVATE trivet_self_check)

add_executable(bench_schemas schemas.cpp)
target_link_libraries(bench_schemas PRIVATE trivet_text trivet_models)
