#include "tools/doctor/links.h"

#include <fmt/format.h>

#include <algorithm>
#include <deque>

#include "base/stopwatch.h"
#include "device/variants.h"
#include "link/link.h"
#include "link/local_endpoint.h"
#include "self_check/cases.h"
#include "self_check/harness/op_harness.h"

namespace trivet {
namespace {

using enum Finding::Status;

/// As large as a prompt's step in a model of 8 billion weights.
constexpr Transfer kLarge{.words = 512 * 4096};
constexpr Transfer kSmall{.words = 4096};
/// Each pattern is two transfers, so a fault that corrupts one transfer in a thousand is almost certain to
/// show.
constexpr int kSmallPatterns = 2000;
constexpr int kLargePatterns = 2;

/// An endpoint with memory of its own.
class TestEndpoint {
 public:
  explicit TestEndpoint(Device& device)
      : device_(device),
        memory_{mirrored(kLarge.bytes()), mirrored(sizeof(LocalEndpoint::Status)),
                take(sizeof(LocalEndpoint::Status), MemoryKind::Pinned)},
        workspace_(take(device.layout().workspace_bytes(matmul_limits(1, 1)), MemoryKind::Device)) {}

  LocalEndpoint& endpoint() { return endpoint_; }

 private:
  Span take(size_t bytes, MemoryKind kind) { return buffers_.emplace_back(device_, bytes, kind).span(); }
  Mirrored mirrored(size_t bytes) {
    return {take(bytes, MemoryKind::Device), take(bytes, MemoryKind::Pinned)};
  }

  Device& device_;
  std::vector<Buffer> buffers_;
  LocalEndpoint::Memory memory_;
  Span workspace_;
  std::unique_ptr<Stream> stream_ = stream_with(device_, kPortable);
  std::unique_ptr<Ops> ops_ = stream_->create_ops(matmul_limits(1, 1), workspace_);
  LocalEndpoint endpoint_{device_, *stream_, *ops_, memory_, /*checksums=*/true};
};

int failed_patterns(Link& link, const Transfer& transfer, int count) {
  int failed = 0;
  for (int i = 0; i < count; ++i)
    failed += link.passes_patterns(transfer.words, Link::Direction::Forward) ? 0 : 1;
  return failed;
}

double seconds_to_send(Link& link, const Transfer& transfer) {
  constexpr int kTries = 5;
  double best = 1e9;
  for (int i = 0; i < kTries; ++i) {
    Stopwatch stopwatch;
    link.try_to_send(transfer, Link::Direction::Forward);
    best = std::min(best, stopwatch.lap());
  }
  return best;
}

Finding examine_link(Link& link, const std::string& ends) {
  const bool is_direct = link.route() == Link::Route::Direct;
  const std::string subject = ends + (is_direct ? ", direct" : ", through the host");
  const int failed =
      failed_patterns(link, kLarge, kLargePatterns) + failed_patterns(link, kSmall, kSmallPatterns);
  if (failed > 0) {
    constexpr const char* kForDirect =
        "Trivet goes through the host when it meets this, and --no-peer-copy does so from the start; to fix "
        "the link, boot with iommu=pt, turn off ACS in the BIOS, or take the card off its riser";
    constexpr const char* kForHost =
        "reseat both cards, try them without risers and at a lower PCIe generation, and test the host's "
        "memory";
    return {Failed, subject,
            fmt::format("{} of {} patterns arrived damaged", failed, kLargePatterns + kSmallPatterns),
            is_direct ? kForDirect : kForHost};
  }
  const double rate = static_cast<double>(kLarge.bytes()) / seconds_to_send(link, kLarge);
  return {Passed, subject,
          fmt::format("{:.1f} GB/s, and {:.0f} us for one token, with checksums", rate / 1e9,
                      seconds_to_send(link, kSmall) * 1e6),
          "", rate};
}

}  // namespace

Findings examine_links(std::span<Device* const> devices, bool peer_copies) {
  if (devices.size() < 2) return {};
  std::deque<TestEndpoint> endpoints;
  for (Device* device : devices) endpoints.emplace_back(*device);
  Findings findings;
  for (TestEndpoint& from : endpoints) {
    for (TestEndpoint& to : endpoints) {
      if (&from == &to) continue;
      const std::string ends = fmt::format("{} to {}", from.endpoint().name(), to.endpoint().name());
      for (const Link::Route route : {Link::Route::Direct, Link::Route::ThroughHost}) {
        if (route == Link::Route::Direct && !peer_copies) continue;
        Link link(from.endpoint(), to.endpoint(), route);
        if (link.route() == route) findings.push_back(examine_link(link, ends));
      }
    }
  }
  return findings;
}

}  // namespace trivet
