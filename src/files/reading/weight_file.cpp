#include "files/reading/weight_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "base/arithmetic.h"
#include "base/printable.h"
#include "files/reading/damage.h"

namespace trivet {
namespace {

/// One sample is checked in each stride, so every run of kLeastLostBytes holds two samples.
constexpr uint64_t kSampleStride = kLeastLostBytes / 2;
constexpr size_t kSampleBytes = 64;
/// A run of zeros is followed at most this far each way, so that a mostly empty file is rejected quickly.
constexpr uint64_t kLongestSearch = uint64_t{2} << 30;

using Chunk = std::array<std::byte, 16384>;

bool is_all_zeros(std::span<const std::byte> bytes) {
  static constexpr Chunk kZeros{};
  return std::memcmp(bytes.data(), kZeros.data(), bytes.size()) == 0;
}

/// The run of zeros that contains the byte at `offset`.
FileRange zeros_around(const InputFile& file, uint64_t offset) {
  const auto is_nonzero = [](std::byte byte) { return byte != std::byte{0}; };
  Chunk chunk{};
  FileRange zeros{offset, offset};
  while (zeros.end < file.size() && zeros.end - offset < kLongestSearch) {
    const auto bytes = std::span(chunk).first(std::min<uint64_t>(chunk.size(), file.size() - zeros.end));
    file.read(zeros.end, bytes);
    const bool goes_on = is_all_zeros(bytes);
    zeros.end +=
        goes_on ? bytes.size() : std::find_if(bytes.begin(), bytes.end(), is_nonzero) - bytes.begin();
    if (!goes_on) break;
  }
  while (zeros.start > 0 && offset - zeros.start < kLongestSearch) {
    const auto bytes = std::span(chunk).first(std::min<uint64_t>(chunk.size(), zeros.start));
    file.read(zeros.start - bytes.size(), bytes);
    const bool goes_on = is_all_zeros(bytes);
    zeros.start -=
        goes_on ? bytes.size() : std::find_if(bytes.rbegin(), bytes.rend(), is_nonzero) - bytes.rbegin();
    if (!goes_on) break;
  }
  return zeros;
}

bool starts_with_zeros(const InputFile& file, const StoredTensor& tensor) {
  Chunk chunk{};
  const auto bytes = std::span(chunk).first(std::min<uint64_t>(chunk.size(), tensor.place.size()));
  file.read(tensor.place.start, bytes);
  return is_all_zeros(bytes);
}

}  // namespace

void WeightFile::finish_adding() {
  std::ranges::stable_sort(tensors_, {}, [](const StoredTensor& tensor) { return tensor.place.start; });
  const auto overlap = std::ranges::adjacent_find(
      tensors_, [](const StoredTensor& a, const StoredTensor& b) { return a.place.end > b.place.start; });
  if (overlap != tensors_.end())
    fail_damaged(input_.path(), fmt::format("tensor '{}' overlaps another", printable(overlap->name)));
}

void WeightFile::read(uint64_t offset, std::span<std::byte> out) const {
  input_.read(offset, out);
  // Single rows of a table that is never read whole would nearly always miss the samples.
  if (out.size() >= kSampleBytes && out.size() <= sizeof(Chunk) && is_all_zeros(out)) check_zeros_at(offset);
  for (uint64_t sample = round_up(offset, kSampleStride); sample < offset + out.size();
       sample += kSampleStride) {
    const std::span<const std::byte> rest = out.subspan(sample - offset);
    if (is_all_zeros(rest.first(std::min(kSampleBytes, rest.size())))) check_zeros_at(sample);
  }
}

void WeightFile::check_zeros_at(uint64_t offset) const {
  const std::lock_guard lock(mutex_);
  const auto has_offset = [&](const FileRange& range) { return range.start <= offset && offset < range.end; };
  if (std::ranges::any_of(accepted_, has_offset)) return;
  const FileRange zeros = zeros_around(input_, offset);
  if (zeros.size() < kLeastLostBytes) return;

  const StoredTensor* lost = find_lost_tensor(zeros, {.tensors = tensors_,
                                                      .file_size = input_.size(),
                                                      .text_tokens = &text_tokens_,
                                                      .starts_with_zeros = [&](const StoredTensor& tensor) {
                                                        return starts_with_zeros(input_, tensor);
                                                      }});
  if (lost != nullptr) {
    fail_damaged(input_.path(),
                 fmt::format("it has {} MiB of zeros in place of weights, from tensor '{}' on, as an "
                             "unfinished download or copy does",
                             zeros.size() >> 20, printable(lost->name)));
  }
  accepted_.push_back(zeros);
}

}  // namespace trivet
