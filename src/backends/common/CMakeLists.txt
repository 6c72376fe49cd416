# What the GPU backends share on the host. CUDA and HIP have one shape, so templates over an Api serve both.
trivet_layer(backends_common trivet_kernels)
