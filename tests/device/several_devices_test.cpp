// Virtual devices, unpinned memory, peers and events, on every GPU backend.

#include <gmock/gmock.h>

#include <algorithm>
#include <list>

#include "device/fake_device.h"
#include "device/registry.h"
#include "self_check/harness/op_harness.h"
#include "support/devices.h"

namespace trivet::test {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr size_t kMessageBytes = 1 << 20;

/// A message's way into a device and out again.
struct Mailbox {
  explicit Mailbox(Device& device)
      : in(device, kMessageBytes, MemoryKind::Pinned),
        out(device, kMessageBytes, MemoryKind::Pinned),
        memory(device, kMessageBytes),
        stream(device.create_stream({})) {}

  void post(uint8_t value) {
    std::fill_n(in.span().as<uint8_t>(), kMessageBytes, value);
    stream->copy(in.span(), memory.span());
  }

  std::vector<uint8_t> collect() {
    stream->copy(memory.span(), out.span());
    stream->synchronize();
    return {out.span().as<uint8_t>(), out.span().as<uint8_t>() + kMessageBytes};
  }

  Buffer in;
  Buffer out;
  Buffer memory;
  std::unique_ptr<Stream> stream;
};

class SeveralDevices : public DeviceTest {
 protected:
  /// The devices that the card under test becomes. Their names must run on from those of the cards before it.
  std::vector<Device*> open(const BackendOptions& options) {
    // Never destroyed, because a GPU runtime's own statics would be gone by then.
    static auto* const registries = new std::list<DeviceRegistry>;
    DeviceRegistry& registry = registries->emplace_back();
    registry.options() = options;
    const size_t digits = GetParam().find_first_of("0123456789");
    const int first = std::stoi(GetParam().substr(digits)) * options.virtual_devices;
    std::vector<Device*> parts;
    for (int i = 0; i < options.virtual_devices; ++i)
      parts.push_back(&registry.find(GetParam().substr(0, digits) + std::to_string(first + i)));
    return parts;
  }

  /// The second of two rows of two values in pinned memory, by way of a kernel.
  static std::vector<float> gather_from_pinned(Device& part) {
    const auto own_stream = part.create_stream({});
    OpHarness harness(part, *own_stream, matmul_limits(1, 2));
    const Buffer rows(part, 4 * sizeof(float), MemoryKind::Pinned);
    std::ranges::copy(std::array{1.F, 2.F, 3.F, 4.F}, rows.span().as<float>());
    const auto out = harness.output(std::vector<float>(2));
    harness.ops().gather({rows.span().as<float>(), harness.input(std::vector{1}).data(), 1, 2, out.data()});
    return harness.download(out);
  }

  bool is_sycl() const { return GetParam().starts_with("SYCL"); }
};

TEST_P(SeveralDevices, VirtualOnesShareTheCardEqually) {
  const DeviceInfo& card = device().info();
  EXPECT_THAT(card.description, testing::Not(HasSubstr("virtual")));
  for (const Device* part : open({.virtual_devices = 3})) {
    EXPECT_THAT(part->info().description, HasSubstr(card.description + " (virtual"));
    EXPECT_EQ(part->info().memory, card.memory / 3);
    EXPECT_LE(part->info().max_allocation, card.memory / 3);
    EXPECT_EQ(part->info().pci_address, card.pci_address);
    EXPECT_EQ(part->kernel_variants().size(), device().kernel_variants().size());
  }
}

TEST_P(SeveralDevices, EachOfFourReadsItsOwnPinnedMemoryLastFirst) {
  std::vector<Device*> parts = open({.virtual_devices = 4});
  std::ranges::reverse(parts);
  for (Device* part : parts) {
    ASSERT_TRUE(part->info().reads_pinned_memory);
    EXPECT_THAT(gather_from_pinned(*part), ElementsAre(3, 4)) << part->info().name;
  }
}

TEST_P(SeveralDevices, TheMemoryOfAnotherIsNamedAsForeign) {
  const std::vector<Device*> parts = open({.virtual_devices = 2});
  const Mailbox first(*parts[0]);
  const Mailbox second(*parts[1]);
  const auto is_foreign =
      ThrowsMessage<Error>(HasSubstr(parts[1]->info().name + " was given a foreign pointer"));
  EXPECT_THAT([&] { second.stream->copy(first.in.span(), second.memory.span()); }, is_foreign);
  EXPECT_THAT([&] { second.stream->copy_from_peer(first.in.span(), second.memory.span()); }, is_foreign);
  EXPECT_THAT([&] { second.stream->copy_from_peer(first.memory.span(), second.memory.span()); }, is_foreign);
}

TEST_P(SeveralDevices, UnpinnedMemoryServesCopiesAndRecordings) {
  Device& unpinned = *open({.pinned_memory = false}).front();
  EXPECT_FALSE(unpinned.info().reads_pinned_memory);
  Mailbox box(unpinned);
  box.post(5);
  EXPECT_THAT(box.collect(), Each(5));
  const auto recording = box.stream->record([&] { box.stream->copy(box.in.span(), box.memory.span()); });
  for (const uint8_t value : {6, 7}) {
    std::fill_n(box.in.span().as<uint8_t>(), kMessageBytes, value);
    recording->replay();
    EXPECT_THAT(box.collect(), Each(value));
  }
}

TEST_P(SeveralDevices, AStreamFollowsAnotherOfItsDevice) {
  Mailbox sender(device());
  Mailbox receiver(device());
  const auto sent = sender.stream->create_event();
  receiver.stream->follow(*sent);
  for (const uint8_t value : {1, 2, 3}) {
    sender.post(value);
    sent->mark();
    receiver.stream->follow(*sent);
    receiver.stream->copy(sender.memory.span(), receiver.memory.span());
    EXPECT_THAT(receiver.collect(), Each(value));
  }
}

TEST_P(SeveralDevices, PeersCopyAfterAnEventWhereTheyConnect) {
  const std::vector<Device*> parts = open({.virtual_devices = 2});
  FakeDevice stranger({.name = "GPU7"});
  EXPECT_FALSE(parts[1]->connect(stranger));
  const bool connected = parts[1]->connect(*parts[0]);
  EXPECT_EQ(connected, !is_sycl());

  Mailbox sender(*parts[0]);
  Mailbox receiver(*parts[1]);
  const auto sent = sender.stream->create_event();
  for (const uint8_t value : {1, 2, 3}) {
    sender.post(value);
    if (!connected) sender.stream->copy(sender.memory.span(), sender.out.span());
    sent->mark();
    receiver.stream->follow(*sent);
    if (connected) {
      receiver.stream->copy_from_peer(sender.memory.span(), receiver.memory.span());
    } else {
      receiver.stream->synchronize();
      receiver.post(sender.out.span().as<uint8_t>()[kMessageBytes - 1]);
    }
    EXPECT_THAT(receiver.collect(), Each(value));
  }
}

TEST_P(SeveralDevices, TwoPartsOfOneCardGetNoCollective) {
  const std::vector<Device*> parts = open({.virtual_devices = 2});
  const Mailbox first(*parts[0]);
  const Mailbox second(*parts[1]);
  EXPECT_EQ(parts[0]->create_collective(std::array{first.stream.get(), second.stream.get()}), nullptr);
}

TEST_P(SeveralDevices, ACollectiveOfOneKeepsItsBuffer) {
  Mailbox box(device());
  const auto collective = device().create_collective(std::array{box.stream.get()});
  if (is_sycl()) {
    EXPECT_EQ(collective, nullptr);
    return;
  }
  if (collective == nullptr) GTEST_SKIP() << "neither NCCL nor RCCL is installed";
  box.post(9);
  collective->all_gather(std::array{box.memory.span()});
  EXPECT_THAT(box.collect(), Each(9));
}

std::vector<std::string> gpu_names() {
  std::vector<std::string> names = device_names();
  std::erase(names, "CPU");
  return names;
}

INSTANTIATE_TEST_SUITE_P(, SeveralDevices, testing::ValuesIn(gpu_names()),
                         [](const auto& test) { return test.param; });
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(SeveralDevices);

}  // namespace
}  // namespace trivet::test
