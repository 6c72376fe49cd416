find_package(CLI11 REQUIRED)
pkg_check_modules(LIBEDIT REQUIRED IMPORTED_TARGET libedit)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(trivet ${sources})
target_compile_definitions(trivet PRIVATE TRIVET_VERSION="${PROJECT_VERSION}")
trivet_optimize_lightly(trivet)
target_link_libraries(trivet PRIVATE CLI11::CLI11 PkgConfig::LIBEDIT trivet_server trivet_serving)
add_dependencies(trivet trivet_backends)
