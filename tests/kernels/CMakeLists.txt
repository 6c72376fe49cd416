trivet_test(kernels trivet_kernels)
