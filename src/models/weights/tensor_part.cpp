#include "models/weights/tensor_part.h"

#include <algorithm>

#include "base/fail.h"
#include "quant/decode.h"

namespace trivet {
namespace {

int extent(const std::vector<Range>& ranges, int64_t whole) {
  if (ranges.empty()) return static_cast<int>(whole);
  int count = 0;
  for (const Range& range : ranges) count += range.count;
  return count;
}

/// The tensor's rows that are rows `wanted` of the part.
std::vector<Range> source_rows(const std::vector<Range>& ranges, Range wanted) {
  if (ranges.empty()) return {wanted};
  std::vector<Range> found;
  int start = 0;
  for (const Range& range : ranges) {
    const int first = std::max(wanted.first, start);
    const int end = std::min(wanted.first + wanted.count, start + range.count);
    if (first < end) found.push_back({range.first + first - start, end - first});
    start += range.count;
  }
  return found;
}

void append_columns(const TensorPart& part, std::span<const std::byte> row, std::vector<std::byte>& out) {
  const TensorType type = part.tensor->type;
  for (const Range& range : part.cut.columns) {
    if (range.first % type_info(type).block_weights != 0 ||
        range.count % type_info(type).block_weights != 0) {
      fail("internal error: tensor {} was cut inside a block", part.tensor->name);
    }
    const auto piece = row.subspan(row_bytes(type, range.first), row_bytes(type, range.count));
    out.insert(out.end(), piece.begin(), piece.end());
  }
}

}  // namespace

int TensorPart::rows() const { return extent(cut.rows, tensor->rows()); }

int TensorPart::columns() const { return extent(cut.columns, tensor->columns()); }

std::span<const std::byte> TensorPart::read_rows(int first, int count,
                                                 std::vector<std::byte>& scratch) const {
  const std::vector<Range> runs = source_rows(cut.rows, {first, count});
  const bool has_whole_rows = columns() == tensor->columns() && cut.columns.size() <= 1;
  if (has_whole_rows && runs.size() == 1) return tensor->read_rows(runs[0].first, count, scratch);

  const size_t stride = row_bytes(tensor->type, tensor->columns());
  std::vector<std::byte> run_scratch;
  scratch.clear();
  for (const Range& run : runs) {
    const std::span<const std::byte> stored = tensor->read_rows(run.first, run.count, run_scratch);
    if (has_whole_rows) {
      scratch.insert(scratch.end(), stored.begin(), stored.end());
      continue;
    }
    for (int row = 0; row < run.count; ++row)
      append_columns(*this, stored.subspan(row * stride, stride), scratch);
  }
  return scratch;
}

std::vector<float> TensorPart::to_floats() const {
  std::vector<std::byte> scratch;
  std::vector<float> weights(static_cast<size_t>(rows()) * columns());
  if (!weights.empty()) decode_weights(tensor->type, read_rows(0, rows(), scratch).data(), weights);
  return weights;
}

}  // namespace trivet
