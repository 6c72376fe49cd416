#include "device/pool.h"

#include "fixtures/evaluation.h"
#include "fixtures/faulty_device.h"

namespace trivet::test {
namespace {

TEST(Pool, ServesWhatItMeasuredInAlignedPiecesUnderTheCap) {
  constexpr std::array<size_t, 5> kRequests{700, 600, 1, 1024, 256};
  Pool measuring(1024);
  for (const size_t bytes : kRequests) EXPECT_EQ(measuring.take(bytes).data, nullptr);
  EXPECT_THAT(measuring.slab_sizes(), testing::ElementsAre(1024, 1024, 1024));

  FaultyDevice device(cpu(), {.max_allocation = 1024});
  Pool pool(device, MemoryKind::Device, 1024, measuring.slab_sizes());
  std::vector<Span> pieces;
  for (const size_t bytes : kRequests) {
    const Span piece = pool.take(bytes);
    EXPECT_EQ(piece.device, &device);
    EXPECT_EQ(reinterpret_cast<uintptr_t>(piece.data) % kBufferAlignment, 0U);
    for (const Span& other : pieces)
      EXPECT_TRUE(piece.data + bytes <= other.data || other.data + other.size <= piece.data);
    pieces.push_back(piece);
  }
  EXPECT_THAT([&] { pool.take(1); }, fails_with("more than was planned"));
}

TEST(Pool, OffsetsPassFourGiB) {
  // The pages are never touched, but for the last, so this takes address space alone.
  const std::array<size_t, 1> slabs{4 * kGiB + kMiB};
  if (cpu().info().max_allocation < slabs[0]) GTEST_SKIP() << "this machine has less than 4 GiB of memory";
  Pool pool(cpu(), MemoryKind::Device, slabs[0], slabs);
  const Span first = pool.take(4 * kGiB + 1);
  const Span second = pool.take(1);
  EXPECT_EQ(static_cast<uint64_t>(second.data - first.data), 4 * kGiB + kBufferAlignment);
  *second.data = std::byte{1};
  EXPECT_EQ(first.data[kBufferAlignment], std::byte{0});
}

}  // namespace
}  // namespace trivet::test
