# Compiles with icpx, and with its `flags`.

# trivet_sycl_object(NAME SOURCE flags...): compiles SOURCE.cpp into NAME.o, and adds that to `objects`.
function(trivet_sycl_object name source)
  cmake_path(ABSOLUTE_PATH source)
  trivet_sycl_targets(${name} targets)
  add_custom_command(OUTPUT ${name}.o
    COMMAND ${CMAKE_CXX_COMPILER_LAUNCHER} ${icpx} ${flags} ${targets} -std=c++20 -DNDEBUG -fPIC ${ARGN}
      -fvisibility=hidden ${TRIVET_WARNINGS} -I${PROJECT_SOURCE_DIR}/src -MD -MF ${name}.d -c ${source}.cpp -o ${name}.o
    DEPENDS ${source}.cpp
    DEPFILE ${name}.d
    COMMENT "Building SYCL object ${name}.o")
  if(TRIVET_SYCL_NVIDIA)
    add_custom_command(OUTPUT ${name}.device.o
      COMMAND ${icpx} ${flags} -fPIC -fsycl-link ${name}.o -o ${name}.device.o
      DEPENDS ${name}.o
      COMMENT "Linking the device code of ${name}.o")
    list(APPEND objects ${name}.device.o)
  endif()
  set(objects ${objects} ${name}.o PARENT_SCOPE)
endfunction()

# trivet_sycl_batch(BATCH WIDTH sources...): as trivet_sycl_object for each source; WIDTH may be empty. A unity
# build makes one object of them, as icpx takes seconds over SYCL's headers alone. Not so ahead of time, where
# each file has its own targets.
function(trivet_sycl_batch batch width)
  set(suffix)
  set(definition)
  if(width)
    set(suffix _${width})
    set(definition -DTRIVET_WIDTH=${width})
  endif()
  if(CMAKE_UNITY_BUILD AND NOT TRIVET_SYCL_AOT)
    list(TRANSFORM ARGN REPLACE "(.+)" "#include \"backends/sycl/\\1.cpp\"" OUTPUT_VARIABLE lines)
    list(JOIN lines "\n" text)
    file(CONFIGURE OUTPUT ${batch}${suffix}.cpp CONTENT "${text}\n")
    trivet_sycl_object(${batch}${suffix} ${CMAKE_CURRENT_BINARY_DIR}/${batch}${suffix} ${definition})
  else()
    foreach(source IN LISTS ARGN)
      trivet_sycl_object(${source}${suffix} ${source} ${definition})
    endforeach()
  endif()
  set(objects ${objects} PARENT_SCOPE)
endfunction()
