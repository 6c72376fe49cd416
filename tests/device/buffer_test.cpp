#include "device/buffer.h"

#include <gmock/gmock.h>

#include <limits>

#include "device/fake_device.h"

namespace trivet::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::ThrowsMessage;

class BufferTest : public testing::Test {
 protected:
  FakeDevice device_{{.name = "GPU7", .memory = 1000}};
};

TEST_F(BufferTest, KnowsItsDeviceAndReleasesItsMemory) {
  {
    const Buffer buffer(device_, 300, MemoryKind::Pinned);
    EXPECT_EQ(buffer.span().device, &device_);
    EXPECT_EQ(buffer.span().kind, MemoryKind::Pinned);
    EXPECT_EQ(device_.used(), 300U);
  }
  EXPECT_EQ(device_.used(), 0U);
}

TEST_F(BufferTest, MovesReleaseEachAllocationOnce) {
  {
    Buffer first(device_, 100);
    const std::byte* data = first.span().data;
    Buffer second(std::move(first));
    Buffer third(device_, 200);
    third = std::move(second);
    EXPECT_EQ(third.span().data, data);
  }
  EXPECT_EQ(device_.used(), 0U);
}

TEST_F(BufferTest, AnEmptyOneAllocatesNothing) { EXPECT_EQ(Buffer(device_, 0).span().data, nullptr); }

TEST_F(BufferTest, OutOfMemoryNamesTheDeviceAndARemedy) {
  EXPECT_THAT([&] { return Buffer(device_, 1001); },
              ThrowsMessage<OutOfMemory>(AllOf(HasSubstr("GPU7 could not allocate"), HasSubstr("-c"))));
  EXPECT_THAT([&] { return Buffer(device_, 1001, MemoryKind::Pinned); },
              ThrowsMessage<OutOfMemory>(HasSubstr("GPU7 could not pin")));
}

TEST_F(BufferTest, ASliceStaysInsideAndKeepsItsOwner) {
  const Buffer buffer(device_, 100);
  const Span slice = buffer.span().slice(40, 60);
  EXPECT_EQ(slice.device, &device_);
  EXPECT_EQ(slice.data, buffer.span().data + 40);
  EXPECT_THROW(slice.slice(1, 60), Error);
  EXPECT_THROW(slice.slice(61, 0), Error);
  EXPECT_THROW(slice.slice(2, std::numeric_limits<size_t>::max()), Error);
}

}  // namespace
}  // namespace trivet::test
