trivet_layer(sycl_host trivet_device)

list(JOIN TRIVET_SYCL_BUILT_WIDTHS , built)
target_compile_definitions(trivet_sycl_host PRIVATE TRIVET_BUILT_WIDTHS=${built})
