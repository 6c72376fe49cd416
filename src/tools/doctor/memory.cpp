#include "tools/doctor/memory.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "base/log.h"
#include "device/buffer.h"
#include "self_check/cases.h"
#include "self_check/harness/random.h"
#include "self_check/tuning/timing.h"

namespace trivet {
namespace {

using enum Finding::Status;

constexpr uint64_t kMiB = uint64_t{1} << 20;

uint64_t within_one_allocation(const Device& device, uint64_t bytes) {
  const uint64_t limit = device.info().max_allocation;
  return std::min(bytes, limit > 0 ? limit : bytes) / sizeof(uint64_t) * sizeof(uint64_t);
}

/// Allocates as much of `bytes` as the device allows. A tenth stays free, since a system that overcommits may
/// kill the process.
std::vector<Buffer> allocate_up_to(Device& device, uint64_t bytes) {
  const uint64_t free = device.free_memory().value_or(0);
  bytes = std::min(bytes, (free > 0 ? free : device.info().memory) / 10 * 9);
  std::vector<Buffer> buffers;
  try {
    while (const uint64_t piece = within_one_allocation(device, std::min(bytes, 256 * kMiB))) {
      buffers.emplace_back(device, piece);
      bytes -= piece;
    }
  } catch (const OutOfMemory&) {
    if (buffers.empty()) throw;
  }
  return buffers;
}

class PatternTest {
 public:
  PatternTest(Device& device, uint64_t bytes)
      : staging_(device, within_one_allocation(device, 8 * kMiB), MemoryKind::Pinned),
        buffers_(allocate_up_to(device, bytes)),
        stream_(stream_with(device, kPortable)) {}

  /// All is written before any is read, so that a write which lands elsewhere shows.
  void run(uint64_t mask) {
    for_each_piece([&](const Span& piece, const Span& host, uint64_t offset) {
      std::ranges::generate(words_of(host),
                            [pattern = Random(offset), mask]() mutable { return pattern.bits() ^ mask; });
      copy(host, piece);
    });
    for_each_piece([&](const Span& piece, const Span& host, uint64_t offset) {
      copy(piece, host);
      compare(words_of(host), offset, mask);
    });
  }

  Finding outcome() const {
    uint64_t bytes = 0;
    for (const Buffer& buffer : buffers_) bytes += buffer.span().size;
    if (wrong_words_ == 0) return {Passed, "patterns", format_bytes(bytes) + " read back as written"};
    return {
        Failed, "patterns",
        fmt::format("wrong words in {}: {}, the first at byte {}; the bits that differed: {:#018x}",
                    format_bytes(bytes), wrong_words_, first_wrong_, wrong_bits_),
        "the memory or the link to it is faulty: undo any overclocking, check the cooling, and try another "
        "slot without a riser"};
  }

 private:
  static std::span<uint64_t> words_of(const Span& span) {
    return {span.as<uint64_t>(), span.size / sizeof(uint64_t)};
  }

  void for_each_piece(
      const std::function<void(const Span& piece, const Span& host, uint64_t offset)>& visit) const {
    uint64_t offset = 0;
    for (const Buffer& buffer : buffers_) {
      for (size_t at = 0; at < buffer.span().size; at += staging_.span().size) {
        const size_t size = std::min(staging_.span().size, buffer.span().size - at);
        visit(buffer.span().slice(at, size), staging_.span().slice(0, size), offset + at);
      }
      offset += buffer.span().size;
    }
  }

  void copy(const Span& from, const Span& to) {
    stream_->copy(from, to);
    stream_->synchronize();
  }

  void compare(std::span<const uint64_t> words, uint64_t offset, uint64_t mask) {
    Random pattern(offset);
    for (size_t i = 0; i < words.size(); ++i) {
      const uint64_t difference = words[i] ^ pattern.bits() ^ mask;
      if (difference == 0) continue;
      ++wrong_words_;
      first_wrong_ = std::min(first_wrong_, offset + i * sizeof(uint64_t));
      wrong_bits_ |= difference;
    }
  }

  Buffer staging_;
  std::vector<Buffer> buffers_;
  std::unique_ptr<Stream> stream_;
  uint64_t wrong_words_ = 0;
  uint64_t first_wrong_ = UINT64_MAX;
  uint64_t wrong_bits_ = 0;
};

Finding rate(std::string subject, double bytes_per_second, std::string_view note = "") {
  return {.subject = std::move(subject),
          .detail = fmt::format("{:.1f} GB/s{}", bytes_per_second / 1e9, note),
          .bytes_per_second = bytes_per_second};
}

}  // namespace

Finding test_memory(Device& device, uint64_t bytes) {
  PatternTest test(device, bytes);
  test.run(0);
  test.run(~uint64_t{0});
  return test.outcome();
}

Findings measure_bandwidth(Device& device) {
  // Far more than a GPU's cache holds.
  const size_t bytes = within_one_allocation(device, std::min(256 * kMiB, device.info().memory / 8));
  const Buffer first(device, bytes);
  const Buffer second(device, bytes);
  const Buffer pinned(device, bytes / 4, MemoryKind::Pinned);
  const std::unique_ptr<Stream> stream = stream_with(device, kPortable);
  const auto speed = [&](const Span& from, const Span& to) {
    return static_cast<double>(from.size) / best_seconds(*stream, [&] { stream->copy(from, to); });
  };

  // Some GPUs compress memory that holds only zeros.
  const Span host = pinned.span();
  std::generate_n(host.as<uint64_t>(), host.size / sizeof(uint64_t),
                  [random = Random()]() mutable { return random.bits(); });
  for (size_t quarter = 0; quarter < 4; ++quarter)
    stream->copy(host, first.span().slice(quarter * host.size, host.size));

  const double peak = device.info().peak_bandwidth;
  const Span part = first.span().slice(0, host.size);
  return {rate("device copy", 2 * speed(first.span(), second.span()),
               ", reads and writes together" +
                   (peak > 0 ? fmt::format("; the peak is {:.0f} GB/s", peak / 1e9) : "")),
          rate("host to device", speed(host, part)), rate("device to host", speed(part, host))};
}

}  // namespace trivet
