// Finds how a device's decode steps are best launched. What it picks changes no result's bits.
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

/// Where the two ways are about as fast, the backend's own choice stays.
GraphSearch search_graphs(const StepTimer& timer, StreamOptions options);
/// The first shape stays unless another is clearly faster.
ShapeSearch search_shapes(const StepTimer& timer, std::span<const LaunchShape> shapes, StreamOptions options);

/// For a step of products so small that launching them is all their cost.
StepTimer launch_timer(Device& device, TensorType type);

struct StreamingTimer {
  StepTimer time;
  size_t layer_bytes = 0;
};

/// For a step of some milliseconds, with weights that no cache holds: at the sizes of a model with 8 billion
/// weights on a real GPU, and at small ones elsewhere.
StreamingTimer streaming_timer(Device& device, TensorType type);

/// The format that a search is made with: the most compact one, which models use for their largest matrices.
TensorType typical_format(const KernelNeeds& needs);

/// What a shape is kept under: "Q4_K dp4a".
std::string shape_key(const Device& device, TensorType type, std::span<const std::string> variants);

/// Completes `options`, which has its variants, from `record`. A real GPU first searches for what that lacks.
void choose_launches(Device& device, const KernelNeeds& needs, KernelRecord& record, StreamOptions& options);

/// "512 threads, 2 to a core"
std::string describe_shape(const LaunchShape& shape);

}  // namespace trivet
