# shellcheck shell=bash
# The machine's processor and GPUs, whether or not their drivers are installed. ROOT stands in for / in tests.

# gpus [ROOT]: a line such as 8086:e20b for each. AMD's MI300 is no display controller but an accelerator.
gpus() {
  local device vendor
  for device in "${1:-}"/sys/bus/pci/devices/*; do
    [[ -r $device/class ]] || continue
    vendor=$(<"$device/vendor")
    case $vendor:$(<"$device/class") in
      *:0x03* | 0x1002:0x12*) echo "${vendor#0x}:$(cut -c 3- "$device/device")" ;;
    esac
  done
}

# has_gpu_for BACKEND [ROOT]. A container may show only a driver's node, and WSL2's does not tell the vendor.
has_gpu_for() {
  local root=${2:-} found
  [[ -e $root/dev/dxg ]] && return
  found=$(gpus "$root")
  case $1 in
    CUDA) [[ $found == *10de:* || -e $root/dev/nvidiactl ]] ;;
    HIP) [[ $found == *1002:* || -e $root/dev/kfd ]] ;;
    SYCL) [[ $found == *8086:* ]] ;;
  esac
}

# intel_variants [ROOT]: the value of TRIVET_SYCL_VARIANTS. That is the native width of Intel's GPUs if all have the
# same, by the ids of src/backends/sycl/host/generation.cpp, and else ON.
intel_variants() {
  local gpu widths=
  for gpu in $(gpus "${1:-}"); do
    case $gpu in
      8086:4[69c]?? | 8086:56?? | 8086:7d?? | 8086:9a?? | 8086:a7?? | 8086:b640) widths+=" 8" ;;
      8086:0b?? | 8086:64?? | 8086:b0?? | 8086:e2?? | 8086:fd8?) widths+=" 16" ;;
      8086:*) widths+=" 8 16" ;;
    esac
  done
  case $widths in
    "" | *8*16* | *16*8*) echo ON ;;
    *) echo "${widths##* }" ;;
  esac
}

# cpu_sets [ROOT]: the value of TRIVET_CPU_SETS. That is the fastest set, as src/backends/cpu/instruction_set.cpp chooses
# it, and AVX2, with which the build runs on nearly any other x86-64 machine too.
cpu_sets() {
  local flags
  flags="$(grep -sm 1 '^flags' "${1:-}/proc/cpuinfo" || true) "
  if ! has_words "$flags" avx2 fma f16c; then
    echo
  elif has_words "$flags" avx512{f,bw,vl,dq,_vnni}; then
    echo "avx2;avx512"
  elif has_words "$flags" avx_vnni; then
    echo "avx2;avx-vnni"
  else
    echo avx2
  fi
}

# has_words TEXT WORD...
has_words() {
  local word
  for word in "${@:2}"; do [[ $1 == *" $word "* ]] || return; done
}
