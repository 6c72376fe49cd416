// Collectives by NVIDIA's NCCL or by AMD's RCCL, which has the same functions. Neither is needed to build.
#pragma once

#include <filesystem>
#include <vector>

#include "device/stream.h"

namespace trivet::common {

struct NcclRank {
  const Device* device = nullptr;
  int ordinal = 0;         ///< of its card
  void* stream = nullptr;  ///< the vendor's handle
};

/// Null if the library is absent or does not start, or if two ranks share a card, which it refuses.
std::unique_ptr<Collective> create_nccl_collective(const std::filesystem::path& library,
                                                   std::vector<NcclRank> ranks);

}  // namespace trivet::common
