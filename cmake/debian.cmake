# CPack runs this between staging the files and packing them.

if(NOT CPACK_GENERATOR STREQUAL DEB)
  return()
endif()

set(prefix ${CPACK_TEMPORARY_DIRECTORY}${CPACK_PACKAGING_INSTALL_PREFIX})

# Debian's zsh looks only there.
file(RENAME ${prefix}/share/zsh/site-functions ${prefix}/share/zsh/vendor-completions)

# CPack's own search for dependencies takes every file, and so would demand the runtimes of GPUs and of MPI.
file(GLOB_RECURSE binaries ${prefix}/libtrivet.so.*.* ${prefix}/libtrivet-kernels.so ${prefix}/libtrivet*-cpu*.so)
# dpkg-shlibdeps works only in a folder that looks like a source package.
file(WRITE ${CPACK_TOPLEVEL_DIRECTORY}/debian/control "")
execute_process(COMMAND dpkg-shlibdeps -O ${prefix}/bin/trivet ${binaries}
  WORKING_DIRECTORY ${CPACK_TOPLEVEL_DIRECTORY}
  OUTPUT_VARIABLE output OUTPUT_STRIP_TRAILING_WHITESPACE
  ERROR_VARIABLE errors
  RESULT_VARIABLE result)
if(NOT output MATCHES "^shlibs:Depends=(.+)")
  message(FATAL_ERROR "dpkg-shlibdeps failed (${result}); install dpkg-dev, or make only the archive with -G TGZ\n"
    "${errors}")
endif()
list(PREPEND CPACK_DEBIAN_PACKAGE_DEPENDS ${CMAKE_MATCH_1})
list(JOIN CPACK_DEBIAN_PACKAGE_DEPENDS ", " CPACK_DEBIAN_PACKAGE_DEPENDS)
