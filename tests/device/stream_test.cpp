// Memory, copies and events on every real device.

#include <gmock/gmock.h>

#include <algorithm>
#include <span>

#include "device/buffer.h"
#include "device/fake_device.h"
#include "support/devices.h"

namespace trivet::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

std::span<uint8_t> bytes_of(const Buffer& pinned) {
  return {pinned.span().as<uint8_t>(), pinned.span().size};
}

class StreamTest : public DeviceTest {
 protected:
  Buffer pinned(std::initializer_list<uint8_t> bytes) {
    Buffer buffer(device(), bytes.size(), MemoryKind::Pinned);
    std::ranges::copy(bytes, bytes_of(buffer).begin());
    return buffer;
  }
};

TEST_P(StreamTest, BuffersAreAligned) {
  for (const MemoryKind kind : {MemoryKind::Device, MemoryKind::Pinned}) {
    for (const size_t bytes : {1, 100, 4097}) {
      EXPECT_EQ(reinterpret_cast<uintptr_t>(Buffer(device(), bytes, kind).span().data) % kBufferAlignment,
                0U);
    }
  }
}

TEST_P(StreamTest, AnImpossibleAllocationIsOutOfMemory) {
  EXPECT_THROW(Buffer(device(), size_t{1} << 50), OutOfMemory);
  EXPECT_NE(Buffer(device(), 16).span().data, nullptr);
}

TEST_P(StreamTest, CopiesAndZeroingRunInOrderAtAnyOffset) {
  const Buffer host = pinned({1, 2, 3, 4, 5, 6, 7});
  const Buffer memory(device(), 7);
  stream().copy(host.span(), memory.span());
  stream().copy(memory.span().slice(0, 3), memory.span().slice(3, 3));
  stream().zero(memory.span().slice(1, 3));
  stream().copy(memory.span(), host.span());
  stream().synchronize();
  EXPECT_THAT(std::vector(bytes_of(host).begin(), bytes_of(host).end()), ElementsAre(1, 0, 0, 0, 2, 3, 7));
}

TEST_P(StreamTest, AnEventCanBeAwaitedUnmarkedAndMarkedAgain) {
  const Buffer in = pinned({0});
  const Buffer out = pinned({0});
  const Buffer memory(device(), 1);
  const std::unique_ptr<Event> event = stream().create_event();
  event->wait();
  for (const uint8_t value : {7, 9}) {
    bytes_of(in)[0] = value;
    stream().copy(in.span(), memory.span());
    stream().copy(memory.span(), out.span());
    event->mark();
    event->wait();
    EXPECT_EQ(bytes_of(out)[0], value);
  }
}

TEST_P(StreamTest, RecordedCopiesReadTheirSourceAtEachReplay) {
  const Buffer in = pinned({5});
  const Buffer out = pinned({0});
  const Buffer memory(device(), 1);
  const std::unique_ptr<Recording> recording = stream().record([&] {
    stream().copy(in.span(), memory.span());
    stream().copy(memory.span(), out.span());
  });
  for (const uint8_t value : {7, 9}) {
    bytes_of(in)[0] = value;
    recording->replay();
    stream().synchronize();
    EXPECT_EQ(bytes_of(out)[0], value);
  }
}

TEST_P(StreamTest, AForeignPointerIsNamedAsSuch) {
  FakeDevice other({.name = "GPU7", .memory = 100});
  const Buffer foreign(other, 8, MemoryKind::Pinned);
  const Buffer own(device(), 8);
  const auto names_both = ThrowsMessage<Error>(
      AllOf(HasSubstr(device().info().name), HasSubstr("foreign pointer"), HasSubstr("host memory of GPU7")));
  EXPECT_THAT([&] { stream().copy(foreign.span(), own.span()); }, names_both);
  EXPECT_THAT([&] { stream().copy(own.span(), foreign.span()); }, names_both);
  EXPECT_THAT([&] { stream().zero(foreign.span()); }, names_both);
}

TEST_P(StreamTest, ACopyBetweenUnequalSizesIsRefused) {
  const Buffer memory(device(), 16);
  EXPECT_THAT([&] { stream().copy(memory.span().slice(0, 4), memory.span().slice(8, 8)); },
              ThrowsMessage<Error>(HasSubstr("4 bytes into 8")));
}

TRIVET_ON_EVERY_DEVICE(StreamTest);

}  // namespace
}  // namespace trivet::test
