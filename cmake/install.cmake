# What `cmake --install` puts where. docs/install.md describes the result.

include(CMakePackageConfigHelpers)
include(${CMAKE_CURRENT_LIST_DIR}/sycl_runtime.cmake)

# trivet_install_binary(FILE FOLDER): installs a program or a module without its rpath. install(TARGETS) cannot
# take the modules that icpx links, and would pad the build's rpath with an entry for the working folder.
function(trivet_install_binary file folder)
  install(PROGRAMS ${file} DESTINATION ${folder})
  cmake_path(GET file FILENAME name)
  # HIP's rpath is the folder of ROCm, which the loader's path often lacks.
  if(NOT name MATCHES "-hip\\.so$")
    cmake_path(ABSOLUTE_PATH folder BASE_DIRECTORY "\${CMAKE_INSTALL_PREFIX}")
    install(CODE "file(RPATH_REMOVE FILE \"\$ENV{DESTDIR}${folder}/${name}\")")
  endif()
endfunction()

# trivet_install_modules(GROUP TARGET_PREFIX FILE_PREFIX): the modules that the target GROUP builds, and not
# those that an earlier configuration has left in the folder. The SYCL module comes with its runtime, if it has one.
function(trivet_install_modules group target_prefix file_prefix)
  get_target_property(targets ${group} MANUALLY_ADDED_DEPENDENCIES)
  if(TRIVET_HAS_SYCL_RUNTIME)
    list(REMOVE_ITEM targets trivet_sycl)
  endif()
  foreach(target IN LISTS targets)
    if(target MATCHES "^${target_prefix}(.+)")
      trivet_install_binary(${file_prefix}${CMAKE_MATCH_1}.so ${TRIVET_INSTALL_MODULEDIR})
    endif()
  endforeach()
endfunction()

# trivet_install_library(TARGET NAME HEADER DESCRIPTION): as Trivet::NAME, and for pkg-config by its file's name.
function(trivet_install_library target name header description)
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name})
  install(TARGETS ${target} EXPORT TrivetTargets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(FILES include/trivet/${header} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/trivet)

  get_target_property(library ${target} OUTPUT_NAME)
  cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_INCLUDEDIR BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBDIR}
    OUTPUT_VARIABLE lib_to_include)
  configure_file(cmake/library.pc.in ${library}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${library}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

trivet_install_library(trivet_library kernels kernels.h "Causal conv1d, gated delta rule and mHC kernels")
trivet_install_modules(trivet_kernel_library trivet_library_ ${TRIVET_LIBRARY_DIR}/libtrivet-kernels-)
install(FILES include/trivet/status.h DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/trivet)

set(documents ${CMAKE_INSTALL_DATAROOTDIR}/doc/trivet)
install(FILES LICENSE NOTICE DESTINATION ${documents})

if(TRIVET_ENGINE)
  trivet_install_library(trivet_api trivet trivet.h "${PROJECT_DESCRIPTION}")
  trivet_install_binary(${PROJECT_BINARY_DIR}/trivet ${CMAKE_INSTALL_BINDIR})
  if(TARGET trivet_sycl AND TRIVET_INSTALL_SYCL_RUNTIME AND NOT TRIVET_SYCL_NVIDIA)
    get_target_property(sycl_toolchain trivet_sycl TRIVET_TOOLCHAIN)
    trivet_install_sycl_runtime(${sycl_toolchain} ${documents}/licenses)
  endif()
  trivet_install_modules(trivet_backends trivet_ ${TRIVET_BACKEND_DIR}/libtrivet-)

  set(share ${CMAKE_INSTALL_DATAROOTDIR})
  install(FILES completions/trivet.bash DESTINATION ${share}/bash-completion/completions RENAME trivet)
  install(FILES completions/trivet.fish DESTINATION ${share}/fish/vendor_completions.d)
  install(FILES completions/_trivet DESTINATION ${share}/zsh/site-functions)
  # systemd looks in lib, whatever the libraries' folder is called.
  install(FILES packaging/trivet.service DESTINATION lib/systemd/system)
  install(FILES packaging/trivet.sysusers DESTINATION lib/sysusers.d RENAME trivet.conf)
  install(FILES README.md CONTRIBUTING.md DESTINATION ${documents})
  install(DIRECTORY docs examples DESTINATION ${documents})
endif()

# What a release offers keeps working in every later one.
write_basic_package_version_file(TrivetConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
set(cmake_folder ${CMAKE_INSTALL_LIBDIR}/cmake/Trivet)
install(FILES ${PROJECT_BINARY_DIR}/TrivetConfigVersion.cmake DESTINATION ${cmake_folder})
install(EXPORT TrivetTargets NAMESPACE Trivet:: FILE TrivetConfig.cmake DESTINATION ${cmake_folder})

# The wheel holds these two folders in its package. It is built where it runs, so its modules keep their rpaths.
install(DIRECTORY ${TRIVET_LIBRARY_DIR}/ DESTINATION lib COMPONENT kernels EXCLUDE_FROM_ALL
  FILES_MATCHING PATTERN *.so)
install(FILES include/trivet/kernels.h include/trivet/status.h DESTINATION include/trivet
  COMPONENT kernels EXCLUDE_FROM_ALL)
install(FILES LICENSE NOTICE DESTINATION . COMPONENT kernels EXCLUDE_FROM_ALL)
