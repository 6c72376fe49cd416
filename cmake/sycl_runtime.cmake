# Installs Intel's SYCL runtime beside the SYCL module, unchanged and with its licences. The loaders of OpenCL and
# Level Zero come with the system's GPU driver, and hwloc comes from the system too.

option(TRIVET_INSTALL_SYCL_RUNTIME "Install Intel's SYCL runtime beside the SYCL module" ON)

# trivet_find_sycl_licences(TOOLCHAIN RESULT): in conda-forge's layout and in oneAPI's.
function(trivet_find_sycl_licences toolchain result)
  file(GLOB licences LIST_DIRECTORIES false ${toolchain}/licensing/compiler/* ${toolchain}/share/doc/compiler/licensing/c/*)
  file(GLOB records ${toolchain}/conda-meta/intel-sycl-rt-*.json)
  # conda keeps the notices of the runtime's open-source parts with the package, and not in the environment.
  foreach(record IN LISTS records)
    file(READ ${record} json)
    string(JSON package ERROR_VARIABLE absent GET "${json}" extracted_package_dir)
    file(GLOB notices ${package}/info/licenses/*/info/licenses/tpp.txt)
    list(APPEND licences ${notices})
  endforeach()
  set(${result} ${licences} PARENT_SCOPE)
endfunction()

# trivet_install_sycl_runtime(TOOLCHAIN LICENCE_FOLDER): sets TRIVET_HAS_SYCL_RUNTIME if it could.
function(trivet_install_sycl_runtime toolchain licence_folder)
  # oneAPI keeps the Unified Memory Framework, which the adapters link, beside the compiler.
  set(umf ${toolchain})
  if(EXISTS ${toolchain}/../../umf/latest)
    set(umf ${toolchain}/../../umf/latest)
  endif()
  file(GLOB files
    ${toolchain}/lib/libsycl.so.* ${toolchain}/lib/libur_loader.so.* ${umf}/lib/libumf.so.*
    ${toolchain}/lib/libur_adapter_level_zero*.so.* ${toolchain}/lib/libur_adapter_opencl.so.*
    ${toolchain}/lib/libintlc.so.*)
  # The loader asks for each by its soname.
  list(FILTER files INCLUDE REGEX "\\.so\\.[0-9]+$")
  file(GLOB others ${toolchain}/lib/libimf.so ${toolchain}/lib/libsvml.so ${toolchain}/lib/libirng.so
    ${toolchain}/lib/libsycl-fallback-*.spv ${toolchain}/lib/libsycl-native-*.spv)
  trivet_find_sycl_licences(${toolchain} licences)
  if(NOT files MATCHES "libsycl" OR NOT files MATCHES "libumf" OR NOT licences)
    message(WARNING "Trivet: the SYCL runtime or its licence was not found in ${toolchain}, so an installed copy "
      "will need that runtime on its library path")
    return()
  endif()

  foreach(file IN LISTS files others)
    file(REAL_PATH ${file} real)
    cmake_path(GET file FILENAME name)
    install(FILES ${real} DESTINATION ${TRIVET_INSTALL_MODULEDIR}/sycl RENAME ${name})
  endforeach()
  install(FILES ${licences} DESTINATION ${licence_folder}/intel-sycl-runtime)
  install(FILES ${umf}/share/doc/umf/LICENSE.TXT ${umf}/share/doc/umf/licensing/third-party-programs.txt
    DESTINATION ${licence_folder}/intel-umf OPTIONAL)

  set(modules ${TRIVET_INSTALL_MODULEDIR})
  cmake_path(ABSOLUTE_PATH modules BASE_DIRECTORY "\${CMAKE_INSTALL_PREFIX}")
  install(PROGRAMS ${TRIVET_BACKEND_DIR}/libtrivet-sycl.so DESTINATION ${TRIVET_INSTALL_MODULEDIR})
  install(CODE "file(RPATH_SET FILE \"\$ENV{DESTDIR}${modules}/libtrivet-sycl.so\" NEW_RPATH \"\\\$ORIGIN/sycl\")")
  set(TRIVET_HAS_SYCL_RUNTIME ON PARENT_SCOPE)
endfunction()
