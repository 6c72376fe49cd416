#include "files/reading/tensor_placement.h"

#include <fmt/format.h>

#include <set>

#include "base/printable.h"
#include "files/reading/damage.h"
#include "files/reading/weight_file.h"

namespace trivet {
namespace {

/// Far above real models, and low enough that no product or sum below can overflow.
constexpr int64_t kMaxDimension = (int64_t{1} << 31) - 1;
constexpr int64_t kMaxWeights = int64_t{1} << 48;
constexpr uint64_t kMaxOffset = uint64_t{1} << 56;

[[noreturn]] void fail_tensor(const std::filesystem::path& path, const Tensor& tensor,
                              std::string_view fault) {
  fail_damaged(path, fmt::format("tensor '{}' {}", printable(tensor.name), fault));
}

void check_shape(const Tensor& tensor, const std::filesystem::path& path) {
  int64_t weights = 1;
  for (const int64_t size : tensor.shape) {
    if (size < 1 || size > kMaxDimension)
      fail_tensor(path, tensor, fmt::format("has a dimension of {}", size));
    if (size > kMaxWeights / weights) fail_tensor(path, tensor, "has an impossible number of weights");
    weights *= size;
  }
  const TypeInfo& info = type_info(tensor.type);
  if (tensor.columns() % info.block_weights != 0) {
    fail_tensor(path, tensor,
                fmt::format("has rows of {} weights, but {} comes in blocks of {}", tensor.columns(),
                            info.name, info.block_weights));
  }
}

}  // namespace

void place_tensor(Tensor& tensor, const std::shared_ptr<WeightFile>& file, uint64_t data_start,
                  uint64_t offset) {
  const InputFile& input = file->input();
  check_shape(tensor, input.path());
  if (offset > kMaxOffset) fail_tensor(input.path(), tensor, "has an impossible offset");
  const FileRange place{data_start + offset, data_start + offset + tensor.bytes()};
  if (place.end > input.size()) {
    fail_truncated(input.path(), input.size(), fmt::format("tensor '{}'", printable(tensor.name)));
  }
  const uint64_t stride = row_bytes(tensor.type, tensor.columns());
  file->add({.name = tensor.name,
             .place = place,
             .row_bytes = stride,
             .expert_bytes = tensor.shape.size() > 2 ? place.size() / tensor.shape.back() : 0});
  tensor.make_rows = [file, start = place.start, stride](int64_t first, int64_t count, std::byte* out) {
    file->read(start + first * stride, {out, count * stride});
  };
  tensor.prefetch_row = [file, start = place.start, stride](int64_t row) {
    file->input().prefetch(start + row * stride, stride);
  };
}

void check_names(const std::vector<Tensor>& tensors, const std::filesystem::path& path) {
  std::set<std::string_view> names;
  for (const Tensor& tensor : tensors) {
    if (!names.insert(tensor.name).second) fail_tensor(path, tensor, "appears twice");
  }
}

}  // namespace trivet
