# The backend proper is built once for each instruction set, as a module of its own, and the module `cpu`
# loads one of them. In a single module, the linker could hand a wide copy of an inline function to code
# that must run on any processor.

set(TRIVET_CPU_SETS "" CACHE STRING "Some of the instruction sets portable;avx2;avx-vnni;avx512. Empty: all")

add_library(trivet_cpu_common OBJECT
  device.cpp gpu_chunks.cpp link.cpp ops.cpp rows.cpp stream.cpp top_candidates.cpp)
# The GPU's format traits ask for unrolling with a pragma that GCC lacks.
set_source_files_properties(gpu_chunks.cpp PROPERTIES COMPILE_OPTIONS "-O3;-Wno-unknown-pragmas")
target_link_libraries(trivet_cpu_common PUBLIC trivet_device)
add_library(trivet_cpu_library_common OBJECT library.cpp)
target_link_libraries(trivet_cpu_library_common PUBLIC trivet_library_interface)

file(GLOB_RECURSE kernels CONFIGURE_DEPENDS kernels/*.cpp)
# What the kernel library's modules have in common with the backend's.
file(GLOB shared_kernels CONFIGURE_DEPENDS kernels/hyper/*.cpp kernels/recurrent/*.cpp)
list(REMOVE_ITEM kernels ${shared_kernels})

# trivet_cpu_module(INSTRUCTION_SET compiler flags...)
function(trivet_cpu_module name)
  if(TRIVET_CPU_SETS AND NOT name IN_LIST TRIVET_CPU_SETS)
    return()
  endif()
  set(shared trivet_cpu-${name}_shared)
  add_library(${shared} OBJECT ${shared_kernels})
  target_link_libraries(${shared} PUBLIC trivet_device)
  target_compile_definitions(${shared} PUBLIC TRIVET_INSTRUCTION_SET="${name}")
  # Multiply-adds fuse only where the source says so, so that a token's result does not depend on its batch.
  target_compile_options(${shared} PUBLIC -ffp-contract=off ${ARGN})

  trivet_library_module(cpu-${name} $<TARGET_OBJECTS:${shared}>)
  target_link_libraries(trivet_library_cpu-${name} PRIVATE trivet_cpu_library_common)

  trivet_backend(cpu-${name} ${kernels})
  target_link_libraries(trivet_cpu-${name} PRIVATE trivet_cpu_common ${shared})
  add_dependencies(trivet_cpu trivet_cpu-${name})
  set_property(TARGET trivet_cpu APPEND PROPERTY INSTRUCTION_SETS ${name})
endfunction()

add_library(trivet_cpu_choice STATIC instruction_set.cpp)
target_link_libraries(trivet_cpu_choice PUBLIC trivet_base)

trivet_backend(cpu backend.cpp)
target_link_libraries(trivet_cpu PRIVATE trivet_cpu_choice)
trivet_library_module(cpu library_choice.cpp)
target_link_libraries(trivet_library_cpu PRIVATE trivet_cpu_choice)

trivet_cpu_module(portable)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(avx2 -mavx2 -mfma -mf16c)
  trivet_cpu_module(avx2 ${avx2})
  trivet_cpu_module(avx-vnni ${avx2} -mavxvnni)
  trivet_cpu_module(avx512 ${avx2} -mavx512f -mavx512bw -mavx512vl -mavx512dq -mavx512vnni)
endif()

get_property(built TARGET trivet_cpu PROPERTY INSTRUCTION_SETS)
foreach(name IN LISTS TRIVET_CPU_SETS)
  if(NOT name IN_LIST built)
    message(FATAL_ERROR "TRIVET_CPU_SETS names '${name}', which is no instruction set of ${CMAKE_SYSTEM_PROCESSOR}")
  endif()
endforeach()
list(JOIN built " " built)
target_compile_definitions(trivet_cpu_choice PRIVATE TRIVET_BUILT_SETS="${built}")
