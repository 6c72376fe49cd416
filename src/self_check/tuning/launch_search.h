// Finds the fastest way to launch a device's decode steps. The choice never changes a result.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>

#include "self_check/kernel_cache.h"
#include "self_check/needs.h"
#include "self_check/tuning/decode_benchmark.h"

namespace trivet {

/// Times the same step under any options.
using StepTimer = std::function<StepTime(const StreamOptions&)>;

struct GraphSearch {
  /// The seconds for a launch. Empty if the driver has no graphs, or they fail or change the result.
  std::optional<double> in_graph;
  double one_by_one = 0;
  bool graphs = false;
};

struct ShapeTime {
  LaunchShape shape;
  std::optional<double> seconds;  ///< for a layer; empty if the shape fails or changes the result
};

struct ShapeSearch {
  std::vector<ShapeTime> times;
  LaunchShape winner;
};

/// Times a step with and without graphs. If the two are about as fast, the backend's default stays.
GraphSearch search_graphs(const StepTimer& timer, StreamOptions options);
/// The first shape stays unless another is clearly faster.
ShapeSearch search_shapes(const StepTimer& timer, std::span<const LaunchShape> shapes, StreamOptions options);

/// Times a step of matvecs so small that launching them is all their cost.
StepTimer launch_timer(Device& device, TensorType type);

struct StreamingTimer {
  StepTimer time;
  size_t layer_bytes = 0;
};

/// Times a step of some milliseconds, with weights that no cache holds. On a real GPU it has the sizes of a
/// model with 8 billion weights, and elsewhere small ones.
StreamingTimer streaming_timer(Device& device, TensorType type);

/// The format that a search is made with: the most compact one, which models use for their largest matrices.
TensorType typical_format(const KernelNeeds& needs);

/// The key of a launch shape in the kernel cache, such as "Q4_K dp4a".
std::string shape_key(const Device& device, TensorType type, std::span<const std::string> variants);

/// Fills in the graphs and the launch shape of `options` from `record`. A real GPU first searches for any
/// that `record` lacks.
void choose_launches(Device& device, const KernelNeeds& needs, KernelRecord& record, StreamOptions& options);

/// A shape for users, such as "512 threads, 2 to a core".
std::string describe_shape(const LaunchShape& shape);

}  // namespace trivet
