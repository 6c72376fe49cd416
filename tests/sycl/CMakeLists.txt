trivet_test(sycl trivet_sycl_host trivet_test_support)
if(NOT TARGET trivet_sycl)
  return()
endif()

# trivet_sycl_ops(NAME FILTER variables...): part of the op suite on SYCL0, under other settings. The CPU device
# takes seconds to compile a kernel, so only the default kernels and the stand-ins for 16 lanes get every format.
function(trivet_sycl_ops name filter)
  list(JOIN filter : filter)
  add_test(NAME ops-sycl-${name} COMMAND test_ops --gtest_filter=${filter})
  set_tests_properties(ops-sycl-${name} PROPERTIES ENVIRONMENT "TRIVET_TEST_DEVICES=SYCL0;${ARGN}")
endfunction()

set(matmuls Project.EveryCombination*)
set(attention Attention.Ragged* Attention.Windows* Attention.PromptLengths*)
set(experts MixExperts.RowsLonger* MixExperts.ExpertsWithMany*)
set(delta RecurrentDelta.TakesTheEnginesCall* RecurrentDelta.TakesOtherHead* RecurrentDelta.KeepsItsPrecisionOutside*)
set(wide_and_mamba Attention.WideHeadsIn* RecurrentDelta.Mamba2*)
set(variants TRIVET_KERNELS=dp4a,xmx,xmx-attention,xmx-delta)

if(8 IN_LIST TRIVET_SYCL_BUILT_WIDTHS)
  # To optimize one kernel with stand-ins for matrix instructions can take minutes.
  trivet_sycl_ops(variants-16 "${matmuls};${attention};${experts};${delta};Attention.Stale*;${wide_and_mamba}"
    ${variants} ${unoptimized_sycl})
  trivet_sycl_ops(variants-16-formats "Project.Odd*;GatedProject.Odd*" ${variants} ${unoptimized_sycl})
  trivet_sycl_ops(variants-16-latent "Latent.AttentionInLong*;Latent.HeadMatmulsAround*" ${variants} ${unoptimized_sycl})
  trivet_sycl_ops(variants-8 "${matmuls};${attention};${experts};${delta}" ${variants} TRIVET_SYCL_WIDTH=8 ${unoptimized_sycl})
  trivet_sycl_ops(dp4a-matmul "${matmuls};MixExperts.ExpertsWithMany*" TRIVET_KERNELS=dp4a-matmul ${unoptimized_sycl})
  foreach(unit wmma3 wmma4 mfma)
    trivet_sycl_ops(${unit} "${matmuls};Attention.Ragged*;MixExperts.ExpertsWithMany*;${delta}"
      TRIVET_SYCL_STAND_INS=amd TRIVET_KERNELS=${unit},${unit}-attention,${unit}-delta ${unoptimized_sycl})
  endforeach()
endif()

set(portable ${matmuls} ${attention} ${experts} Norm.* TopCandidates.* LinkOps.* Hadamard.* GatedStreams.* AxisRopeTest.*)
foreach(width 8 32)
  if(width IN_LIST TRIVET_SYCL_BUILT_WIDTHS)
    trivet_sycl_ops(width-${width} "${portable}" TRIVET_SYCL_WIDTH=${width})
  endif()
endforeach()

# What gfx906 runs, with decode in integers. A kernel takes several times as long to compile at this width.
if(64 IN_LIST TRIVET_SYCL_BUILT_WIDTHS)
  trivet_sycl_ops(width-64 "${portable};IntegerDecode.*" TRIVET_SYCL_WIDTH=64)
endif()
