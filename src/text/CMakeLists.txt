# 10.40 brought the White_Space property.
pkg_check_modules(PCRE2 REQUIRED IMPORTED_TARGET GLOBAL libpcre2-8>=10.40)
pkg_check_modules(UTF8PROC REQUIRED IMPORTED_TARGET GLOBAL libutf8proc)
find_package(Boost 1.74 CONFIG REQUIRED)

trivet_layer(text trivet_files Boost::headers PkgConfig::PCRE2 PkgConfig::UTF8PROC nlohmann_json::nlohmann_json)

# A template runs once for a request. It has a target of its own, as a unity build leaves out files with their own flags.
get_target_property(sources trivet_text SOURCES)
get_target_property(libraries trivet_text LINK_LIBRARIES)
file(GLOB_RECURSE jinja CONFIGURE_DEPENDS jinja/*.cpp)
list(REMOVE_ITEM sources ${jinja})
add_library(trivet_jinja OBJECT ${jinja})
target_link_libraries(trivet_jinja PRIVATE ${libraries})
trivet_optimize_lightly(trivet_jinja)
set_property(TARGET trivet_text PROPERTY SOURCES ${sources} $<TARGET_OBJECTS:trivet_jinja>)
