#include "self_check/tuning/launch_search.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/log.h"
#include "self_check/cases.h"

namespace trivet {
namespace {

/// Empty if the step fails, or gives other bits than `expected` has.
std::optional<StepTime> time_if_right(const StepTimer& timer, const StreamOptions& options,
                                      const StepTime& expected) {
  try {
    StepTime time = timer(options);
    if (time.bits == expected.bits) return time;
  } catch (const OutOfMemory&) {
    throw;
  } catch (const Error&) {
    // The driver refuses this way of launching, so the search goes on without it.
  }
  return std::nullopt;
}

void search_what_is_missing(Device& device, TensorType type, KernelRecord& record, StreamOptions options) {
  if (!graphs_from_environment()) {
    if (!record.graphs) record.graphs = search_graphs(launch_timer(device, type), options).graphs;
    options.graphs = record.graphs;
  }
  const std::string key = shape_key(device, type, *options.variants);
  if (record.shapes.contains(key)) return;
  const LaunchShape winner =
      search_shapes(streaming_timer(device, type).time, device.launch_shapes(), options).winner;
  record.shapes[key] = winner;
}

}  // namespace

GraphSearch search_graphs(const StepTimer& timer, StreamOptions options) {
  constexpr double kMargin = 1.05;
  options.graphs = false;
  const StepTime plain = timer(options);
  options.graphs = true;
  const std::optional<StepTime> graph = time_if_right(timer, options, plain);

  GraphSearch search{.one_by_one = plain.seconds / DecodeBenchmark::kLaunchesInLayer};
  if (!graph || !graph->is_graph) return search;
  search.in_graph = graph->seconds / DecodeBenchmark::kLaunchesInLayer;
  const auto [faster, slower] = std::minmax(plain.seconds, graph->seconds);
  options.graphs.reset();
  search.graphs = slower > kMargin * faster ? graph->seconds < plain.seconds : timer(options).is_graph;
  return search;
}

ShapeSearch search_shapes(const StepTimer& timer, std::span<const LaunchShape> shapes,
                          StreamOptions options) {
  constexpr double kMargin = 1.01;
  options.shape = shapes.front();
  const StepTime first = timer(options);
  ShapeSearch search{.times = {{shapes.front()}}, .winner = shapes.front()};
  for (const LaunchShape& shape : shapes.subspan(1)) {
    options.shape = shape;
    const std::optional<StepTime> time = time_if_right(timer, options, first);
    search.times.push_back({shape, time ? std::optional(time->seconds) : std::nullopt});
  }
  // A card that was idle is slow at first.
  options.shape = shapes.front();
  const double usual = std::min(first.seconds, timer(options).seconds);
  search.times.front().seconds = usual;

  const auto seconds_of = [](const ShapeTime& time) { return time.seconds.value_or(INFINITY); };
  const ShapeTime fastest = std::ranges::min(search.times, {}, seconds_of);
  if (kMargin * seconds_of(fastest) < usual) search.winner = fastest.shape;
  return search;
}

StepTimer launch_timer(Device& device, TensorType type) {
  const auto benchmark = std::make_shared<DecodeBenchmark>(device, type, /*width=*/256, /*cold_bytes=*/0);
  const int layers = is_gpu(device.info()) ? 48 : 2;
  return [=](const StreamOptions& options) { return benchmark->time(options, layers); };
}

StreamingTimer streaming_timer(Device& device, TensorType type) {
  constexpr double kStepSeconds = 0.003;
  constexpr double kMostLayers = 64;
  const bool is_real = is_gpu(device.info());
  const auto benchmark =
      std::make_shared<DecodeBenchmark>(device, type, is_real ? 4096 : 256, is_real ? 200 << 20 : 0);
  const auto time = [=, layers = is_real ? 0 : 1](const StreamOptions& options) mutable {
    if (layers == 0) {
      const int least = benchmark->distinct_layers();
      layers = std::max(least, static_cast<int>(std::min(
                                   kStepSeconds / benchmark->time(options, least).seconds, kMostLayers)));
    }
    return benchmark->time(options, layers);
  };
  return {time, benchmark->layer_bytes()};
}

TensorType typical_format(const KernelNeeds& needs) {
  return std::ranges::min(needs.formats, {}, [](TensorType type) { return row_bytes(type, 256); });
}

std::string shape_key(const Device& device, TensorType type, std::span<const std::string> variants) {
  std::string kernel(kPortable);
  for (const KernelVariant& variant : device.kernel_variants()) {
    if (variant.role == KernelRole::DecodeMatvec && std::ranges::count(variants, variant.name) > 0)
      kernel = variant.name;
  }
  return fmt::format("{} {}", type_info(type).name, kernel);
}

void choose_launches(Device& device, const KernelNeeds& needs, KernelRecord& record, StreamOptions& options) {
  const std::vector<LaunchShape> offered = device.launch_shapes();
  if (offered.empty() || needs.formats.empty()) return;
  std::erase_if(record.shapes,
                [&](const auto& entry) { return std::ranges::count(offered, entry.second) == 0; });
  const TensorType type = typical_format(needs);
  try {
    if (is_gpu(device.info())) search_what_is_missing(device, type, record, options);
  } catch (const OutOfMemory& error) {
    log_info(
        fmt::format("note: {} keeps its usual launch shape, because {}", device.info().name, error.what()));
  }
  if (!graphs_from_environment()) options.graphs = record.graphs;
  const auto known = record.shapes.find(shape_key(device, type, *options.variants));
  if (known != record.shapes.end()) options.shape = known->second;
}

std::string describe_shape(const LaunchShape& shape) {
  return fmt::format("{} threads, {} to a core", shape.threads, shape.groups_per_core);
}

}  // namespace trivet
