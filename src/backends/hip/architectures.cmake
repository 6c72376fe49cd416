# Sets `archs` to the AMD architectures to build for, and `hip_flags` to what else their kernels are compiled with.
# `refusal` says why the last one that is left out cannot be built.

set(TRIVET_HIP_ARCHS "" CACHE STRING "AMD architectures, such as gfx906;gfx1100. Empty: this machine's cards")
set(wanted ${TRIVET_HIP_ARCHS})
if(NOT wanted)
  find_program(TRIVET_ROCM_AGENTS rocm_agent_enumerator ${rocm} PATH_SUFFIXES bin)
  execute_process(COMMAND ${TRIVET_ROCM_AGENTS} OUTPUT_VARIABLE cards ERROR_QUIET)
  # The processor is listed as gfx000.
  string(REGEX MATCHALL "gfx[1-9][0-9a-f]+" wanted "${cards}")
endif()
if(NOT wanted)
  set(wanted gfx906 gfx1030)
endif()
list(REMOVE_DUPLICATES wanted)

# Without the last flag, clang 21 stores through a half-written pointer wherever a lambda captures the variable
# that its function returns.
set(hip_flags -x hip -std=c++20 -O2 -DNDEBUG -fPIC -fvisibility=hidden -I${PROJECT_SOURCE_DIR}/src
  -I${CMAKE_CURRENT_SOURCE_DIR}/libstdc++ -fno-elide-constructors)
separate_arguments(extra_flags UNIX_COMMAND "${TRIVET_HIP_FLAGS}")
list(APPEND hip_flags ${extra_flags})

set(archs)
set(waves)
set(units)
foreach(card IN LISTS wanted)
  set(wave 32)
  if(card MATCHES "^gfx9")
    set(wave 64)
  endif()

  set(refused)
  if(NOT card MATCHES "^gfx(9|1[0-9])[0-9][0-9a-f]$")
    set(refused "Trivet takes names from gfx900 on, without features")
  else()
    trivet_probe(HIP_${card} failure ${TRIVET_HIPCC} --offload-arch=${card} ${hip_flags} -DTRIVET_WAVES=${wave}
      --cuda-device-only -c ${CMAKE_CURRENT_SOURCE_DIR}/probe.hip -o ${CMAKE_CURRENT_BINARY_DIR}/probe.o)
    if(failure)
      set(refused "${TRIVET_HIPCC} cannot compile for it (${failure})")
    endif()
  endif()

  if(refused AND TRIVET_HIP_ARCHS)
    message(FATAL_ERROR "TRIVET_HIP_ARCHS names '${card}', but ${refused}")
  elseif(refused)
    set(refusal "${card} is left out: ${refused}")
    message(STATUS "Trivet: ${refusal}")
    continue()
  endif()

  list(APPEND archs ${card})
  list(APPEND waves ${wave})
  # As matrix_unit_of in host/selection.cpp.
  if(card MATCHES "^gfx11")
    list(APPEND units -DTRIVET_WITH_WMMA3)
  elseif(card MATCHES "^gfx120")
    list(APPEND units -DTRIVET_WITH_WMMA4)
  elseif(card MATCHES "^gfx9(08|0a|42|50)$")
    list(APPEND units -DTRIVET_WITH_MFMA)
  endif()
endforeach()

list(REMOVE_DUPLICATES waves)
list(JOIN waves , waves)
list(TRANSFORM archs PREPEND --offload-arch= OUTPUT_VARIABLE targets)
list(APPEND hip_flags ${targets} ${units} -DTRIVET_WAVES=${waves})
