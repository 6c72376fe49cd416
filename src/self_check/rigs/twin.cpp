#include "self_check/rigs/twin.h"

#include "quant/encode.h"

namespace trivet {

Twin::Twin(Workbench& bench, const std::vector<float>& values, TensorType type, int shift)
    : bench_(&bench),
      type_(type),
      count_(std::ssize(values)),
      shift_(shift),
      host_(row_bytes(type, shift_ + count_)) {
  if (count_ == 0) return;
  encode_weights(type, values, on<std::byte>(Side::Host));
  device_ = bench.output(host_);
}

std::vector<reference::Estimate> Twin::unchanged() const {
  std::vector<reference::Estimate> estimates;
  for (const float value : host_values()) estimates.push_back({value});
  return estimates;
}

std::vector<float> Twin::download() {
  if (count_ > 0) host_ = bench_->download(device_);
  return host_values();
}

std::vector<float> Twin::host_values() const {
  std::vector<float> values(count_);
  for (int64_t i = 0; i < count_; ++i) values[i] = value_at(host_.data(), type_, shift_ + i);
  return values;
}

}  // namespace trivet
