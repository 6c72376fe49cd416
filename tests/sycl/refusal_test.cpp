#include "backends/sycl/host/refusal.h"

#include <gmock/gmock.h>

#include "sycl/gpus.h"

namespace trivet::sycl_backend {
namespace {

auto is_blamed_on_the_driver(const char* text) {
  return testing::ThrowsMessage<Error>(
      testing::AllOf(testing::HasSubstr("the driver of SYCL1 refused"), testing::HasSubstr(text)));
}

TEST(Refusal, IsOutOfMemoryIfTooLittleIsFree) {
  EXPECT_NO_THROW(expect_out_of_memory("SYCL1", {.bytes = 2 * kGiB, .free = kGiB}));
  EXPECT_NO_THROW(expect_out_of_memory("SYCL1", {.bytes = 1, .free = 0, .grants_small = false}));
}

TEST(Refusal, IsNotOutOfMemoryIfPlentyIsFree) {
  EXPECT_THAT([] { expect_out_of_memory("SYCL1", {.bytes = kGiB, .free = 8 * kGiB}); },
              is_blamed_on_the_driver("though 8.00 GiB is free"));
}

TEST(Refusal, OfALargePieceLetsTheEngineTrySmallerOnes) {
  EXPECT_NO_THROW(expect_out_of_memory("SYCL1", {.bytes = 3 * kGiB, .free = 30 * kGiB}));
}

TEST(Refusal, OfPinnedMemoryNamesTheSwitch) {
  EXPECT_THAT(
      [] {
        expect_out_of_memory("SYCL1", {kGiB, MemoryKind::Pinned, 8 * kGiB});
      },
      is_blamed_on_the_driver("GGML_SYCL_ENABLE_HOST_PINNED_MEM=0"));
}

TEST(Refusal, WithoutAFigureIsJudgedByASmallAllocation) {
  EXPECT_NO_THROW(expect_out_of_memory("SYCL1", {.bytes = kGiB}));
  EXPECT_THAT([] { expect_out_of_memory("SYCL1", {.bytes = kGiB, .grants_small = false}); },
              is_blamed_on_the_driver("even the smallest amount"));
}

}  // namespace
}  // namespace trivet::sycl_backend
