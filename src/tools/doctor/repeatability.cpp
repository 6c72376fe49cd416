#include "tools/doctor/repeatability.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstring>
#include <deque>
#include <thread>

#include "self_check/harness/op_harness.h"

namespace trivet {
namespace {

using enum Finding::Status;

constexpr std::array kIdleMilliseconds{0, 1, 2, 5, 10, 30, 100, 300};
constexpr int kRounds = 3;

/// Repeats the same matmuls: those of some decode steps, and then of a short prompt.
class BurstTest {
 public:
  BurstTest(Device& device, TensorType format)
      : name_(device.info().name),
        stream_(device.create_stream({})),
        bench_(device, *stream_, matmul_limits(kPromptTokens, kColumns)) {
    Random random;
    const bool is_card =
        device.info().kind <= DeviceKind::IntegratedGpu && !device.info().pci_address.empty();
    weights_ = bench_.repeat(random.matrix(format, Layout::kRowGroup, kColumns), is_card ? 256 : 4);
    x_ = bench_.input(random.normals(size_t{kPromptTokens} * kColumns));
    out_ = bench_.output(std::vector<float>(size_t{kDecodeSteps + kPromptTokens} * weights_.rows));
    // The second burst follows the first at once, on a device that is awake.
    burst();
    expected_ = burst();
  }

  void try_after(int idle_milliseconds) {
    ++bursts_;
    if (std::memcmp(burst().data(), expected_.data(), sizeof(float) * expected_.size()) == 0) return;
    ++wrong_bursts_;
    shortest_idle_ = std::min(shortest_idle_, idle_milliseconds);
  }

  Finding outcome() const {
    if (wrong_bursts_ == 0)
      return {Passed, name_, fmt::format("{} bursts after idling gave the same bits", bursts_)};
    return {Failed, name_,
            fmt::format(
                "{} of {} bursts gave other bits for the same input; the shortest pause before one was {} ms",
                wrong_bursts_, bursts_, shortest_idle_),
            "hold the card's clocks (AMD: power_dpm_force_performance_level=high; NVIDIA: nvidia-smi -lgc), "
            "undo any "
            "undervolting or overclocking, and check its power cables; until then, leave it out of --device"};
  }

 private:
  static constexpr int kColumns = 2048;
  static constexpr int kDecodeSteps = 16;
  static constexpr int kPromptTokens = 32;

  void multiply(int first_row, int tokens) {
    float* const out = out_.data() + static_cast<ptrdiff_t>(first_row) * weights_.rows;
    bench_.ops().project(
        {.x = x_.data(), .tokens = tokens, .projections = {{{weights_, nullptr, out, weights_.rows}}}});
  }

  std::vector<float> burst() {
    for (int step = 0; step < kDecodeSteps; ++step) multiply(step, 1);
    multiply(kDecodeSteps, kPromptTokens);
    std::vector<float> results = bench_.download(out_);
    // Clear the output, so that a matmul that is skipped next time cannot pass on stale results.
    stream_->zero(out_.span);
    return results;
  }

  std::string name_;
  std::unique_ptr<Stream> stream_;
  OpHarness bench_;
  Matrix weights_;
  DeviceArray<float> x_;
  DeviceArray<float> out_;
  std::vector<float> expected_;
  int bursts_ = 0;
  int wrong_bursts_ = 0;
  int shortest_idle_ = kIdleMilliseconds.back();
};

}  // namespace

Findings test_repeatability(std::span<Device* const> devices, TensorType format) {
  std::deque<BurstTest> tests;
  for (Device* device : devices) tests.emplace_back(*device, format);
  for (int round = 0; round < kRounds; ++round) {
    for (const int idle : kIdleMilliseconds) {
      std::this_thread::sleep_for(std::chrono::milliseconds(idle));
      for (BurstTest& test : tests) test.try_after(idle);
    }
  }
  Findings findings;
  for (const BurstTest& test : tests) findings.push_back(test.outcome());
  return findings;
}

}  // namespace trivet
