find_package(Boost 1.74 CONFIG REQUIRED)

trivet_layer(server trivet_serving Boost::headers Threads::Threads)
target_compile_definitions(trivet_server PRIVATE TRIVET_VERSION="${PROJECT_VERSION}")
# Its work is little beside the model's, and Boost.Beast is slow to optimize.
trivet_optimize_lightly(trivet_server)

# The chat page's files, as the entries of an array.
file(GLOB page_files CONFIGURE_DEPENDS page/files/*)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page_files})
set(entries "")
foreach(path IN LISTS page_files)
  cmake_path(GET path FILENAME name)
  file(READ ${path} text)
  string(APPEND entries "PageFile{\"/${name}\", R\"page(${text})page\"},\n")
endforeach()
file(CONFIGURE OUTPUT page_files.inc CONTENT "@entries@" @ONLY)
target_include_directories(trivet_server PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
