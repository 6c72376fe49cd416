# The host's half of the GPU backends. The kernels are headers, which each backend compiles for itself.
trivet_layer(kernels trivet_device)
target_compile_options(trivet_kernels PUBLIC $<$<COMPILE_LANGUAGE:CXX>:-Wno-unknown-pragmas>)
set_source_files_properties(layout.cpp PROPERTIES COMPILE_OPTIONS -O3)
