#pragma once

namespace trivet::kernels {

/// The constants of AMD's thread contexts. SYCL's context for width 64 uses them too, so that its CPU device
/// runs the same instantiations as an MI50.
struct AmdShape {
  static constexpr int kMatvecThreads = 512;
  static constexpr int kLoadRegisters = 32;
  static constexpr int kLocalBytes = 64 << 10;
};

}  // namespace trivet::kernels
