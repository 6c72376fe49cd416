set(objects ${shared_objects})
trivet_sycl_object(library library -DTRIVET_WIDTHS=${widths} -I${PROJECT_SOURCE_DIR}/include)

set(libraries trivet_sycl_host trivet_device trivet_ops trivet_base fmt::fmt)
list(TRANSFORM libraries REPLACE "(.+)" "$<TARGET_FILE:\\1>" OUTPUT_VARIABLE library_files)
set(module ${TRIVET_LIBRARY_DIR}/libtrivet-kernels-sycl.so)
add_custom_command(OUTPUT ${module}
  COMMAND ${icpx} ${link_flags} ${link_targets} -shared ${objects} ${library_files}
    -Wl,--disable-new-dtags,-rpath,${toolchain}/lib -o ${module}
  DEPENDS ${objects} ${library_files}
  COMMENT "Linking the kernel library's SYCL module")
add_custom_target(trivet_library_sycl ALL DEPENDS ${module})
add_dependencies(trivet_kernel_library trivet_library_sycl)
