#include "self_check/harness/mirrored_array.h"

#include "quant/encode.h"

namespace trivet {

MirroredArray::MirroredArray(OpHarness& harness, const std::vector<float>& values, TensorType type, int shift)
    : harness_(&harness),
      type_(type),
      count_(std::ssize(values)),
      shift_(shift),
      host_(row_bytes(type, shift_ + count_)) {
  if (count_ == 0) return;
  encode_weights(type, values, on<std::byte>(Side::Host));
  device_ = harness.output(host_);
}

std::vector<reference::Estimate> MirroredArray::unchanged() const {
  std::vector<reference::Estimate> estimates;
  for (const float value : host_values()) estimates.push_back({value});
  return estimates;
}

std::vector<float> MirroredArray::download() {
  if (count_ > 0) host_ = harness_->download(device_);
  return host_values();
}

std::vector<float> MirroredArray::host_values() const {
  std::vector<float> values(count_);
  for (int64_t i = 0; i < count_; ++i) values[i] = value_at(host_.data(), type_, shift_ + i);
  return values;
}

}  // namespace trivet
