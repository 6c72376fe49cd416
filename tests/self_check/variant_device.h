#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "device/variants.h"

namespace trivet::test {

/// A fault that a kernel is made to have.
struct Flaw {
  enum class Kind : uint8_t { OneWrongValue, WritesPastTheEnd, Throws };

  Kind kind = Kind::OneWrongValue;
  /// Only with weights, or keys, of this type.
  std::optional<TensorType> type;
  int least_tokens = 0;
};

/// The CPU backend, presented as a GPU that has kernel variants and may have faults.
class VariantDevice final : public Device {
 public:
  VariantDevice();

  const DeviceInfo& info() const override { return description; }
  const Layout& layout() const override { return cpu_.layout(); }
  std::vector<KernelVariant> kernel_variants() const override { return variants; }
  std::vector<LaunchShape> launch_shapes() const override { return shapes; }
  std::optional<uint64_t> free_memory() override { return description.memory; }
  std::byte* allocate(size_t bytes, MemoryKind kind) override;
  void release(std::byte* data, size_t bytes, MemoryKind kind) noexcept override;
  std::unique_ptr<Stream> create_stream(const StreamOptions& options) override;

  DeviceInfo description{.name = "TEST0",
                         .description = "Test GPU",
                         .driver = "1.0",
                         .kind = DeviceKind::EmulatedGpu,
                         .memory = 32 << 20};
  std::vector<KernelVariant> variants{{"stand-in", KernelRole::PromptMatmul, /*preferred=*/false},
                                      {"fast", KernelRole::PromptMatmul},
                                      {"slow", KernelRole::PromptMatmul},
                                      {"dot", KernelRole::DecodeMatvec},
                                      {"flash", KernelRole::PromptAttention}};
  std::vector<LaunchShape> shapes;
  /// By the name of a variant, or kPortable.
  std::map<std::string, Flaw> flaws;
  bool is_full = false;
  /// Called after each copy into device memory.
  std::function<void(const Span&)> after_write;

  /// Each kernel that ran, with its type: "fast Q4_K".
  std::set<std::string> ran;
  /// The options of each stream that was made.
  std::vector<StreamOptions> streams;

 private:
  Device& cpu_;
};

}  // namespace trivet::test
