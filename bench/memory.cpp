// Compares a model's memory plan with what the driver reports, over ten greedy runs in one process.
#include <fmt/format.h>

#include <fstream>
#include <numeric>
#include <utility>

#include "base/fail.h"
#include "device/registry.h"
#include "generation/generate.h"
#include "models/import/open_model.h"

namespace trivet {
namespace {

constexpr int kRuns = 10;
constexpr int kContext = 2048;
constexpr int kTokens = 512;

double in_mib(uint64_t bytes) { return static_cast<double>(bytes) / (1 << 20); }

uint64_t free_memory(Device& device) {
  if (const std::optional<uint64_t> bytes = device.free_memory()) return *bytes;
  fail("{} does not report its free memory; choose another device", device.info().name);
}

std::string resident_memory() {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != "VmRSS:") continue;
  status >> word;
  return word;
}

std::vector<Token> greedy_reply(Engine& engine) {
  Job job{.prompt = std::vector<Token>(64), .max_tokens = kTokens, .sampling = {.temperature = 0}};
  std::iota(job.prompt.begin(), job.prompt.end(), 1);
  std::vector<Token> reply;
  Batcher batcher(engine);
  generate(batcher, std::move(job), [&](const JobOutput& output) {
    if (output.choice) reply.push_back(output.choice->token);
  });
  return reply;
}

void measure(const char* path, const char* device_name) {
  DeviceRegistry registry;
  Device& device = registry.find(device_name);
  const uint64_t free_at_start = free_memory(device);
  Engine engine(Model(open_model(path)), device, registry.find("CPU"), {.context = kContext});
  fmt::print("The driver's share at the start: {:.1f} MiB\n", in_mib(device.info().memory - free_at_start));
  fmt::print("Planned: {:.1f} MiB\n\n", in_mib(engine.plan().stages.back().use.total()));

  fmt::print("| run | device MiB | host KiB | tokens | as in run 1 |\n|--:|--:|--:|--:|---|\n");
  std::vector<Token> first;
  for (int run = 1; run <= kRuns; ++run) {
    const std::vector<Token> reply = greedy_reply(engine);
    if (run == 1) first = reply;
    fmt::print("| {} | {:.1f} | {} | {} | {} |\n", run, in_mib(free_at_start - free_memory(device)),
               resident_memory(), reply.size(), reply == first ? "yes" : "no");
  }
}

}  // namespace
}  // namespace trivet

int main(int argc, char** argv) {
  if (argc != 3) {
    trivet::log_info("Usage: bench_memory MODEL DEVICE");
    return 2;
  }
  try {
    trivet::measure(argv[1], argv[2]);
  } catch (const std::exception& error) {
    trivet::log_info(error.what());
    return 1;
  }
}
