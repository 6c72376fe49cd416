# Sets `portable_widths` and `variant_widths` to the sub-group widths that the portable kernels and Intel's variants
# are built for, and `with_stand_ins` if the CPU device gets plain code in place of the vendors' instructions.

set(TRIVET_SYCL_WIDTHS "" CACHE STRING "Some of the sub-group widths 16;32;64. Empty: 16, and with the tests all")
set(TRIVET_SYCL_VARIANTS ON CACHE STRING "The kernels for Intel's GPUs: ON, OFF, or only for a native width of 8 or 16")

set(with_tests OFF)
if(TRIVET_ENGINE AND TRIVET_TESTS)
  set(with_tests ON)
endif()

if(TRIVET_SYCL_WIDTHS MATCHES "^(16|32|64)(;(16|32|64))*$")
  set(portable_widths ${TRIVET_SYCL_WIDTHS})
elseif(TRIVET_SYCL_WIDTHS)
  message(FATAL_ERROR "TRIVET_SYCL_WIDTHS is '${TRIVET_SYCL_WIDTHS}', but must list some of 16;32;64")
elseif(TRIVET_SYCL_NVIDIA)
  set(portable_widths 16 32)
elseif(with_tests)
  set(portable_widths 16 32 64)
else()
  set(portable_widths 16)
endif()

set(variant_widths)
if(TRIVET_SYCL_VARIANTS MATCHES "^(8|16)$")
  set(variant_widths ${TRIVET_SYCL_VARIANTS})
elseif(TRIVET_SYCL_VARIANTS)
  set(variant_widths 8 16)
endif()

set(with_stand_ins OFF)
if(with_tests AND variant_widths AND NOT TRIVET_SYCL_NVIDIA)
  set(with_stand_ins ON)
endif()

# The kernels for a native width of 8 are among the variants, and lean on those for 16.
set(built ${portable_widths})
if(8 IN_LIST variant_widths AND 16 IN_LIST built)
  list(PREPEND built 8)
endif()
set(TRIVET_SYCL_BUILT_WIDTHS ${built} CACHE INTERNAL "")
