#include "engine/cache/staged_copier.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/fail.h"

namespace trivet {
namespace {

constexpr size_t kStagedPieceBytes = size_t{256} << 10;

}  // namespace

StagedCopier::StagedCopier(const CacheArrays& arrays, Stream& stream)
    : arrays_(arrays), stream_(stream), copied_{stream.create_event(), stream.create_event()} {}

Span StagedCopier::half(int index) const {
  const size_t size = arrays_.staging.size / 2;
  return arrays_.staging.slice(index * size, size);
}

std::vector<StagedCopier::Batch> StagedCopier::begin(CacheKind kind, std::span<const int32_t> items,
                                                     size_t host_bytes) {
  const size_t stride = arrays_.item_bytes(kind);
  const size_t room = half(0).size;
  if (host_bytes != items.size() * stride || (host_bytes > 0 && room == 0))
    fail("internal error: {} bytes do not suit {} items of the cache", host_bytes, items.size());
  if (std::exchange(is_unfinished_, true)) stream_.synchronize();

  std::vector<Batch> batches;
  const auto add = [&](const Span& on_device, size_t on_host, bool starts_array) {
    if (batches.empty() || batches.back().size + on_device.size > room) batches.emplace_back();
    auto& [pieces, runs, size] = batches.back();
    pieces.push_back({on_host, size, on_device.size});
    size += on_device.size;
    // Two arrays may be neighbours and yet lie in different allocations.
    if (!starts_array && !runs.empty() && runs.back().data + runs.back().size == on_device.data) {
      runs.back().size += on_device.size;
    } else {
      runs.push_back(on_device);
    }
  };
  const size_t step = std::min(room, kStagedPieceBytes);
  for (size_t within_item = 0; const CacheArray& array : arrays_[kind]) {
    for (size_t i = 0; i < items.size(); ++i) {
      for (size_t done = 0; done < array.item_bytes; done += step) {
        add(array.items(items[i]).slice(done, std::min(step, array.item_bytes - done)),
            i * stride + within_item + done, /*starts_array=*/i == 0 && done == 0);
      }
    }
    within_item += array.item_bytes;
  }
  return batches;
}

void StagedCopier::download(CacheKind kind, std::span<const int32_t> items, std::span<std::byte> bytes,
                            ThreadPool& threads) {
  const std::vector<Batch> batches = begin(kind, items, bytes.size());
  const auto queue = [&](size_t n) {
    const auto side = static_cast<int>(n % 2);
    for (size_t staged = 0; const Span& run : batches[n].runs) {
      stream_.copy(run, half(side).slice(staged, run.size));
      staged += run.size;
    }
    copied_[side]->mark();
  };
  if (!batches.empty()) queue(0);
  for (size_t n = 0; n < batches.size(); ++n) {
    if (n + 1 < batches.size()) queue(n + 1);
    const auto side = static_cast<int>(n % 2);
    copied_[side]->wait();
    const std::vector<Piece>& pieces = batches[n].pieces;
    const std::byte* const staged = half(side).data;
    threads.parallel_for(
        static_cast<int>(pieces.size()),
        [&](int i) { std::memcpy(&bytes[pieces[i].on_host], staged + pieces[i].staged, pieces[i].size); },
        ThreadPool::Schedule::Guided);
  }
  // Some drivers report a failed copy only here.
  if (!batches.empty()) stream_.synchronize();
  is_unfinished_ = false;
}

void StagedCopier::upload(CacheKind kind, std::span<const int32_t> items, std::span<const std::byte> bytes,
                          ThreadPool& threads) {
  for (const Batch& batch : begin(kind, items, bytes.size())) {
    const int side = std::exchange(next_half_, 1 - next_half_);
    const Span staging = half(side);
    const std::vector<Piece>& pieces = batch.pieces;
    copied_[side]->wait();
    threads.parallel_for(
        static_cast<int>(pieces.size()),
        [&](int i) {
          std::memcpy(staging.data + pieces[i].staged, &bytes[pieces[i].on_host], pieces[i].size);
        },
        ThreadPool::Schedule::Guided);
    for (size_t staged = 0; const Span& run : batch.runs) {
      stream_.copy(staging.slice(staged, run.size), run);
      staged += run.size;
    }
    copied_[side]->mark();
  }
  is_unfinished_ = false;
}

}  // namespace trivet
