# Builds the chat page into trivet_server: our modules, bundled by esbuild, and the libraries of the system's packages.

option(TRIVET_PAGE "Build the chat page, which needs esbuild, markdown-it, KaTeX and highlight.js" ON)

# trivet_need_page_package(VARIABLE PACKAGE): an error unless VARIABLE has found something of Debian's PACKAGE.
function(trivet_need_page_package variable package)
  if(NOT ${variable})
    message(FATAL_ERROR "The chat page needs the package ${package}. Install it, set ${variable} as docs/install.md "
      "says, or build without the page: -DTRIVET_PAGE=OFF")
  endif()
endfunction()

# trivet_page_library(NAME VARIABLE FILE PACKAGE FOLDER): sets VARIABLE to the folder that holds FILE, which in
# PACKAGE is /usr/share/FOLDER. Installs the licence from the library's own folder, or else from the package.
function(trivet_page_library name variable file package folder)
  find_path(${variable} ${file} PATHS /usr/share/${folder} NO_DEFAULT_PATH)
  trivet_need_page_package(${variable} ${package})
  find_file(license NAMES LICENSE copyright PATHS ${${variable}} ${${variable}}/.. /usr/share/doc/${package}
    NO_DEFAULT_PATH NO_CACHE REQUIRED)
  install(FILES ${license} DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/trivet/licenses RENAME ${name})
endfunction()

set(page_files "")
if(TRIVET_PAGE)
  find_program(TRIVET_ESBUILD esbuild)
  trivet_need_page_package(TRIVET_ESBUILD esbuild)
  trivet_page_library(markdown-it TRIVET_MARKDOWN_IT_DIR index.js node-markdown-it nodejs/markdown-it)
  trivet_page_library(katex TRIVET_KATEX_DIR katex.min.js libjs-katex javascript/katex)
  trivet_page_library(highlight.js TRIVET_HIGHLIGHT_DIR highlight.min.js libjs-highlight.js javascript/highlight.js)

  set(folder ${CMAKE_CURRENT_LIST_DIR}/files)
  file(GLOB_RECURSE page_sources CONFIGURE_DEPENDS ${folder}/*.js ${folder}/*.css)
  set(bundles chat.js chat.css renderer.js)
  list(TRANSFORM bundles PREPEND ${CMAKE_CURRENT_BINARY_DIR}/)
  # Debian has markdown-it only as CommonJS modules, which a browser cannot load.
  add_custom_command(OUTPUT ${bundles}
    COMMAND ${TRIVET_ESBUILD} chat=main.js chat=styles/main.css renderer=renderer/main.js --bundle
      --alias:markdown-it=${TRIVET_MARKDOWN_IT_DIR} --alias:punycode=./renderer/punycode.js
      --outdir=${CMAKE_CURRENT_BINARY_DIR} --log-level=warning
    DEPENDS ${page_sources} ${TRIVET_MARKDOWN_IT_DIR}/index.js
    WORKING_DIRECTORY ${folder}
    COMMENT "Bundling the chat page"
    VERBATIM)

  file(GLOB fonts ${TRIVET_KATEX_DIR}/fonts/*.woff2)
  set(page_files ${folder}/index.html ${folder}/icon.svg ${bundles} ${TRIVET_HIGHLIGHT_DIR}/highlight.min.js
    ${TRIVET_KATEX_DIR}/katex.min.js ${TRIVET_KATEX_DIR}/katex.min.css ${fonts})
endif()

set(definitions "")
set(entries "")
foreach(path IN LISTS page_files)
  string(REGEX MATCH "(/fonts)?/[^/]+$" url_path ${path})
  string(MAKE_C_IDENTIFIER trivet_page${url_path} symbol)
  string(APPEND definitions "TRIVET_EMBED(${symbol}, \"${path}\");\n")
  string(APPEND entries "      {\"${url_path}\", {${symbol}_start, ${symbol}_end}},\n")
endforeach()
set(embedded ${CMAKE_CURRENT_BINARY_DIR}/embedded_files.cpp)
configure_file(${CMAKE_CURRENT_LIST_DIR}/embedded_files.cpp.in ${embedded} @ONLY)
target_sources(trivet_server PRIVATE ${embedded})
# ccache does not cache a file that has .incbin, so this one stays out of the unity build.
set_source_files_properties(${embedded} PROPERTIES OBJECT_DEPENDS "${page_files}" SKIP_UNITY_BUILD_INCLUSION ON)
