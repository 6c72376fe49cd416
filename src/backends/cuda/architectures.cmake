# Sets `archs` to the compute capabilities to build for, lowest first.

set(TRIVET_CUDA_ARCHS "" CACHE STRING "Compute capabilities, such as 75;86;90. Empty: this machine's cards")
set(wanted ${TRIVET_CUDA_ARCHS})
if(NOT wanted)
  execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
    OUTPUT_VARIABLE cards ERROR_QUIET)
  string(REGEX MATCHALL "[0-9]+\\.[0-9]" wanted "${cards}")
  string(REPLACE "." "" wanted "${wanted}")
endif()
if(NOT wanted)
  set(wanted 75 90)
endif()

execute_process(COMMAND ${TRIVET_NVCC} --list-gpu-arch OUTPUT_VARIABLE listing)
string(REGEX MATCHALL "[0-9]+" supported "${listing}")
list(SORT supported COMPARE NATURAL)

# A card that nvcc does not know gets the nearest capability below it, whose PTX the driver compiles.
# Packed dot products need 6.1.
set(archs)
foreach(card IN LISTS wanted)
  set(nearest)
  foreach(arch IN LISTS supported)
    if(arch GREATER_EQUAL 61 AND arch LESS_EQUAL card)
      set(nearest ${arch})
    endif()
  endforeach()
  if(NOT nearest)
    message(STATUS "Trivet: leaving out compute capability ${card}, which is too old for this nvcc or for Trivet")
  endif()
  list(APPEND archs ${nearest})
endforeach()
list(REMOVE_DUPLICATES archs)
list(SORT archs COMPARE NATURAL)
