# Machine code for named devices, beside the SPIR-V that serves all others.

set(TRIVET_SYCL_AOT "" CACHE STRING
  "Devices to compile the SYCL kernels for ahead of time, such as acm_g10;bmg_g21, or cpu. GPUs need ocloc")

# The devices that run each file of kernels. Intel's compiler fails on instructions that a device lacks.
set(matrix_8 "(acm|dg2)_g1[012]|arl_h")
set(matrix_16 "pvc|bmg_g[23]1|lnl_m|ptl_[hu]|wcl")
set(plain_8 "tgl|rkl|adl_[spn]|rpl_s|dg1|mtl_[ush]|arl_[us]")
set(runs_kernels/xmx_8 "${matrix_8}")
set(runs_kernels/xmx_16 "${matrix_16}")
set(runs_kernels/portable_8_8 "${matrix_8}|${plain_8}")
set(runs_kernels/dp4a_8 "${matrix_8}|${plain_8}")
set(runs_kernels/dp4a_16 "${matrix_16}")
set(runs_module "${matrix_8}|${matrix_16}|${plain_8}|cpu")
foreach(name portable compressed expert hyper recurrent)
  set(runs_kernels/${name}_16 "${runs_module}")
endforeach()

foreach(device IN LISTS TRIVET_SYCL_AOT)
  if(NOT device MATCHES "^(${runs_module})$")
    message(FATAL_ERROR "TRIVET_SYCL_AOT names '${device}', which is none of ${runs_module}")
  endif()
endforeach()

# trivet_sycl_targets(NAME RESULT): icpx's flag for the file NAME, or for linking the `module`.
function(trivet_sycl_targets name result)
  set(targets ${TRIVET_SYCL_AOT})
  list(FILTER targets INCLUDE REGEX "^(${runs_${name}})$")
  list(TRANSFORM targets PREPEND intel_gpu_)
  list(TRANSFORM targets REPLACE intel_gpu_cpu spir64_x86_64)
  list(APPEND targets spir64)
  list(JOIN targets , targets)
  set(${result} -fsycl-targets=${targets} PARENT_SCOPE)
endfunction()
