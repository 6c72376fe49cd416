# shellcheck shell=bash
# Compiles kernels without their host code, for the scripts that check machine code.

# The flags of src/backends/hip/architectures.cmake.
# shellcheck disable=SC2034
hip_flags=(-x hip -std=c++20 -O2 -DNDEBUG -Isrc -Isrc/backends/hip/libstdc++ -fno-elide-constructors -Wno-pass-failed
  --cuda-device-only --gpu-bundle-output)

need_icpx() {
  command -v icpx >/dev/null || need_sycl
  PATH=$PATH:$TRIVET_TOOLCHAINS/sycl/bin
}

# spirv_of_source SOURCE WIDTH FILE, with the flags of src/backends/sycl/CMakeLists.txt.
spirv_of_source() {
  icpx --gcc-install-dir="$(dirname "$(g++ -print-libgcc-file-name)")" -std=c++20 -O2 -DNDEBUG -Isrc \
    -fsycl -fsycl-device-only -fsycl-device-obj=spirv -Xarch_device -mllvm=-disable-vector-combine -fp-model=precise \
    -fno-sycl-instrument-device-code -DTRIVET_WIDTH="$2" "$1" -o "$3"
}

# spirv_of_module MODULE FOLDER: a file for each kernel.
spirv_of_module() {
  rm -rf "$2"
  mkdir -p "$2"
  "$(icpx -print-prog-name=clang-offload-extract)" -q --stem="$2/image" "$1"
}
