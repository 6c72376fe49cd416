find_package(Boost 1.74 CONFIG REQUIRED)

trivet_layer(server trivet_serving Boost::headers Threads::Threads)
target_compile_definitions(trivet_server PRIVATE TRIVET_VERSION="${PROJECT_VERSION}")
# Its work is little beside the model's, and Boost.Beast is slow to optimize.
trivet_optimize_lightly(trivet_server)

include(page/files.cmake)
