#include "backends/sycl/host/refusal.h"

#include "base/fail.h"
#include "base/log.h"

namespace trivet::sycl_backend {

void expect_out_of_memory(const std::string& device_name, const Refusal& refusal) {
  // Drivers keep some of the memory that they report as free.
  constexpr uint64_t kDriverReserve = uint64_t{256} << 20;
  if (refusal.free ? *refusal.free < refusal.bytes + kDriverReserve : refusal.grants_small) return;
  // A driver may refuse one large allocation but grant several smaller ones, which the engine then tries.
  constexpr uint64_t kAlwaysInOnePiece = uint64_t{1} << 30;
  const bool pinned = is_pinned(refusal.kind);
  if (!pinned && refusal.bytes > kAlwaysInOnePiece && refusal.grants_small) return;

  fail("the driver of {} refused {} of {} memory{}; {}", device_name, format_bytes(refusal.bytes),
       pinned ? "pinned" : "device",
       refusal.free ? fmt::format(", though {} is free", format_bytes(*refusal.free))
                    : ", and even the smallest amount",
       pinned ? "set GGML_SYCL_ENABLE_HOST_PINNED_MEM=0, or update the driver"
              : "look for a reset of the GPU in dmesg, or update the driver");
}

}  // namespace trivet::sycl_backend
