#include "tools/doctor/speed.h"

#include <fmt/format.h>

#include "base/comma_list.h"
#include "self_check/cases.h"
#include "self_check/self_check.h"
#include "self_check/tuning/launch_search.h"
#include "self_check/tuning/timing.h"

namespace trivet {
namespace {

Finding fact(std::string subject, std::string detail) {
  return {Finding::Status::Fact, std::move(subject), std::move(detail)};
}

Finding name_device(const DeviceInfo& info) {
  return fact(info.name, fmt::format("{} ({}), {}{}", info.description, info.architecture, info.driver,
                                     is_gpu(info) ? "" : "; no real GPU, so the sizes are tiny"));
}

Finding name_kernels(const std::vector<std::string>& variants) {
  std::string names;
  for (const std::string& name : variants) add_to_list(names, name);
  return fact("kernels", names.empty() ? std::string(kPortable) : names);
}

Finding measure_decode(Device& device, TensorType type, const StreamOptions& options) {
  const StreamingTimer timer = streaming_timer(device, type);
  const double rate = static_cast<double>(timer.layer_bytes) / timer.time(options).seconds;
  const double peak = device.info().peak_bandwidth;
  Finding finding =
      fact("decode", fmt::format("{:.1f} GB/s of {} weights{}", rate / 1e9, type_info(type).name,
                                 peak > 0 ? fmt::format(", {:.0f}% of the peak", 100 * rate / peak) : ""));
  finding.bytes_per_second = rate;
  return finding;
}

Finding measure_launches(Device& device, TensorType type, const StreamOptions& options) {
  const StepTimer timer = launch_timer(device, type);
  const GraphSearch search = search_graphs(timer, options);
  const std::string in_graph =
      search.in_graph ? fmt::format("{:.1f} us in a graph", *search.in_graph * 1e6) : "no working graphs";
  return fact("launch", fmt::format("{:.1f} us one by one, {}; graphs are {}", search.one_by_one * 1e6,
                                    in_graph, timer(options).is_graph ? "on" : "off"));
}

}  // namespace

Findings measure_speed(Device& device, TensorType type, const std::filesystem::path& cache_folder) {
  const StreamOptions options = choose_stream_options(device, {{type}, {HeadShape{}}}, cache_folder);
  Findings findings{name_device(device.info()), name_kernels(*options.variants)};
  if (const std::vector<LaunchShape> shapes = device.launch_shapes(); !shapes.empty())
    findings.push_back(fact("launch shape", describe_shape(options.shape.value_or(shapes.front()))));
  findings.push_back(measure_launches(device, type, options));
  findings.push_back(measure_decode(device, type, options));
  findings.push_back(
      fact("matmul", fmt::format("{:.3g} TFLOP/s with {} weights", matmul_rate(device, options, type) / 1e12,
                                 type_info(type).name)));
  return findings;
}

}  // namespace trivet
