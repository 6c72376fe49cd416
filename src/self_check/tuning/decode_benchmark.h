#pragma once

#include <memory>
#include <vector>

#include "self_check/harness/op_harness.h"

namespace trivet {

struct StepTime {
  double seconds = 0;  ///< for one layer
  bool is_graph = false;
  std::vector<uint32_t> bits;  ///< of the step's result
};

/// A decode step of a dense model without its attention: a copy to the device, the layers' matvecs, and a
/// copy back.
class DecodeBenchmark {
 public:
  static constexpr int kLaunchesInLayer = 4;

  /// `width` is a multiple of 256. Layers cycle through `cold_bytes` of distinct weights, so that no cache
  /// holds them.
  DecodeBenchmark(Device& device, TensorType type, int width, size_t cold_bytes);

  size_t layer_bytes() const { return layer_bytes_; }
  int distinct_layers() const { return static_cast<int>(layers_.size()); }

  /// Records a step on a new stream, and gives the best of several replays.
  StepTime time(const StreamOptions& options, int layers);

 private:
  struct Layer {
    Matrix in;
    Matrix out;
    Matrix gate;
    Matrix up;
    Matrix down;
  };

  void queue_layer(Ops& ops, const Layer& layer) const;

  Device& device_;
  int width_;
  OpLimits limits_;
  size_t layer_bytes_ = 0;
  Buffer workspace_;
  Buffer start_;
  Buffer result_;
  std::unique_ptr<Stream> stream_;
  OpHarness harness_;
  std::vector<Layer> layers_;
  RmsNorm norm_;
  DeviceArray<float> residual_;
  float* hidden_ = nullptr;
};

}  // namespace trivet
