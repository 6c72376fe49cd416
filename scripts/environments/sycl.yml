# Intel's SYCL compiler, and its OpenCL runtime that makes the processor a SYCL device.
channels: [conda-forge]
dependencies:
  - dpcpp_linux-64=2025.3.2
  - intel-opencl-rt=2025.3.2
  # These two let the runtime find a GPU's driver: Level Zero's loader, and a link to /etc/OpenCL/vendors.
  - level-zero
  - ocl-icd-system
