// Times the CPU on experts that lie in the GPUs' layout, as a decode step calls it for the experts that the
// GPU lacks. The weights are random, and each call reads other experts of 512 MiB, so that no cache holds
// them.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <string>
#include <string_view>

#include "base/log.h"
#include "base/stopwatch.h"
#include "device/buffer.h"
#include "device/host_stream.h"
#include "device/registry.h"
#include "kernels/layout.h"
#include "self_check/harness/random.h"

namespace trivet {
namespace {

struct Shape {
  std::string_view name;
  int width;
  int hidden;
  TensorType gate;
  TensorType down;
};

/// Each token chooses every one of the experts.
struct Call {
  int tokens;
  int experts;
};

constexpr std::array kCalls{Call{1, 1}, Call{1, 4}, Call{1, 8}, Call{4, 8}};

class HostBank {
 public:
  HostBank(Device& cpu, const Shape& shape) : cpu_(cpu), shape_(shape) {
    bank_.count = static_cast<int>(std::min<size_t>((size_t{512} << 20) / expert_bytes(), kMaxExperts));
    bank_.gate = matrices(shape.gate, shape.hidden, shape.width);
    bank_.up = matrices(shape.gate, shape.hidden, shape.width);
    bank_.down = matrices(shape.down, shape.width, shape.hidden);
  }

  size_t expert_bytes() const {
    return 2 * layout_.matrix_bytes(shape_.gate, shape_.hidden, shape_.width) +
           layout_.matrix_bytes(shape_.down, shape_.width, shape_.hidden);
  }

  /// The median over one pass through the bank.
  double seconds(HostStream& stream, const Call& call) {
    const std::vector<float> x = random_.rows(call.tokens, shape_.width);
    std::vector<float> out(x.size());
    std::vector<ExpertChoice> choices(size_t{1} * call.tokens * call.experts);
    const Buffer scratch(
        cpu_, expert_scratch_bytes({call.tokens, shape_.width, shape_.hidden, bank_.count, call.experts}));
    const MixExpertsOp op{.x = x.data(),
                          .tokens = call.tokens,
                          .width = shape_.width,
                          .experts = bank_.count,
                          .chosen = call.experts,
                          .choices = choices.data(),
                          .routed = bank_,
                          .out = out.data(),
                          .scratch = scratch.span().data};
    std::vector<double> times(bank_.count / call.experts);
    for (int turn = 0; turn < std::ssize(times); ++turn) {
      // A call's experts lie far apart, as chosen ones do.
      for (int i = 0; i < std::ssize(choices); ++i)
        choices[i] = {turn + i % call.experts * static_cast<int>(times.size()), 1};
      Stopwatch watch;
      stream.mix_experts_in_gpu_layout(op, {});
      times[turn] = watch.lap();
    }
    std::ranges::sort(times);
    return times[times.size() / 2];
  }

 private:
  ExpertMatrices matrices(TensorType type, int rows, int columns) {
    const StoredMatrix stored = random_.matrix(type, Layout::kRowGroup, columns);
    const size_t group = layout_.matrix_bytes(type, stored.rows, columns);
    const Span all = buffers_.emplace_back(cpu_, group * (bank_.count * rows / stored.rows)).span();
    layout_.pack_rows(type, stored.rows, columns, stored.bytes.data(), all.data);
    for (size_t at = group; at < all.size; at += group) std::copy_n(all.data, group, all.data + at);
    return {{all.data, type, rows, columns}};
  }

  Device& cpu_;
  Shape shape_;
  kernels::GpuLayout layout_;
  Random random_;
  std::vector<Buffer> buffers_;
  ExpertBank bank_;
};

/// Published models, and then every format at Qwen3.5-35B-A3B's size.
std::vector<Shape> shapes() {
  std::vector<Shape> all{{"Qwen3.5-35B-A3B", 2048, 512, TensorType::Q4_K, TensorType::Q6_K},
                         {"gpt-oss", 2880, 2880, TensorType::MXFP4, TensorType::MXFP4}};
  for (const TypeInfo& format : kTensorTypes)
    all.push_back({format.name, 2048, 512, format.type, format.type});
  return all;
}

void measure(Device& cpu, int threads, std::string_view name) {
  const auto stream = cpu.create_stream({.threads = threads});
  fmt::print("| {} |", cpu.info().architecture);
  for (const Call& call : kCalls) fmt::print(" tokens {}, experts {} |", call.tokens, call.experts);
  fmt::print("\n|---|--:|--:|--:|--:|\n");
  for (const Shape& shape : shapes()) {
    if (!shape.name.starts_with(name)) continue;
    HostBank bank(cpu, shape);
    fmt::print("| {} |", shape.name);
    for (const Call& call : kCalls) {
      const double seconds = bank.seconds(dynamic_cast<HostStream&>(*stream), call);
      fmt::print(" {:.0f} us, {:.1f} GB/s |", seconds * 1e6,
                 static_cast<double>(bank.expert_bytes()) * call.experts / seconds / 1e9);
    }
    fmt::print("\n");
  }
}

}  // namespace
}  // namespace trivet

int main(int argc, char** argv) {
  const std::string threads = argc > 1 ? argv[1] : "";
  if (argc > 3 || threads.empty() || threads.find_first_not_of("0123456789") != std::string::npos) {
    trivet::log_info("Usage: bench_host_experts THREADS [MODEL or FORMAT]");
    return 2;
  }
  try {
    trivet::DeviceRegistry registry;
    trivet::measure(registry.find("CPU"), std::stoi(threads), argc > 2 ? argv[2] : "");
  } catch (const std::exception& error) {
    trivet::log_info(error.what());
    return 1;
  }
}
