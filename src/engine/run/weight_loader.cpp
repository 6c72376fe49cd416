#include "engine/run/weight_loader.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

#include "base/arithmetic.h"
#include "device/buffer.h"

namespace trivet {
namespace {

constexpr size_t kPieceBytes = size_t{512} << 10;
constexpr size_t kUploadBatchBytes = size_t{32} << 20;

/// Cuts matrices into pieces that one thread packs within its cache.
std::vector<WeightSlot> cut_into_pieces(std::span<const WeightSlot> slots, const Layout& layout) {
  std::vector<WeightSlot> pieces;
  for (const WeightSlot& slot : slots) {
    const auto* rows = std::get_if<MatrixRows>(&slot.source);
    if (rows == nullptr) {
      pieces.push_back(slot);
      continue;
    }
    const auto bytes_of = [&](int count) {
      return layout.matrix_bytes(rows->part->tensor->type, count, rows->part->columns());
    };
    const int step = static_cast<int>(ceil_div(kPieceBytes, bytes_of(Layout::kRowGroup))) * Layout::kRowGroup;
    for (int row = 0; row < rows->count; row += step) {
      const int count = std::min(step, rows->count - row);
      pieces.push_back({slot.span.slice(bytes_of(row), bytes_of(count)),
                        MatrixRows{rows->part, rows->first + row, count}});
    }
  }
  return pieces;
}

/// Consecutive pieces, and where each lies in a staging buffer.
struct UploadBatch {
  std::span<const WeightSlot> pieces;
  std::vector<size_t> offsets;
  size_t bytes = 0;
};

std::vector<UploadBatch> group_into_batches(std::span<const WeightSlot> pieces, size_t max_bytes) {
  std::vector<UploadBatch> batches;
  for (const WeightSlot& piece : pieces) {
    const size_t bytes = round_up(piece.span.size, kBufferAlignment);
    if (batches.empty() || batches.back().bytes + bytes > max_bytes)
      batches.push_back({.pieces = {&piece, 1}});
    UploadBatch& batch = batches.back();
    batch.offsets.push_back(batch.bytes);
    batch.pieces = {batch.pieces.data(), batch.offsets.size()};
    batch.bytes += bytes;
  }
  return batches;
}

class Packer {
 public:
  Packer(const Layout& layout, ThreadPool& threads, bool hashes)
      : layout_(layout), threads_(threads), scratch_(threads.size()), hashes_(hashes) {}

  /// Covers the pieces that were packed so far, in their order.
  FastHash hash() const { return fast_hash(std::as_bytes(std::span(piece_hashes_))); }

  /// Writes the pieces to `staging`, or straight to their slots if that is null.
  void pack(const UploadBatch& batch, std::byte* staging) {
    const size_t first = piece_hashes_.size();
    piece_hashes_.resize(first + batch.pieces.size());
    threads_.parallel_for(static_cast<int>(batch.pieces.size()), [&](int i, int thread) {
      const WeightSlot& piece = batch.pieces[i];
      std::byte* to = staging != nullptr ? staging + batch.offsets[i] : piece.span.data;
      std::span<const std::byte> read(to, piece.span.size);
      if (const auto* rows = std::get_if<MatrixRows>(&piece.source)) {
        read = pack_rows(*rows, to, scratch_[thread]);
      } else if (const auto* part = std::get_if<TensorPart>(&piece.source)) {
        std::memcpy(to, part->to_floats().data(), piece.span.size);
      } else {
        std::memcpy(to, std::get<std::span<const std::byte>>(piece.source).data(), piece.span.size);
      }
      if (hashes_) piece_hashes_[first + i] = fast_hash(read);
    });
  }

 private:
  /// Returns the rows as they are stored.
  std::span<const std::byte> pack_rows(const MatrixRows& rows, std::byte* to,
                                       std::vector<std::byte>& scratch) const {
    const TensorPart& part = *rows.part;
    const std::span<const std::byte> stored = part.read_rows(rows.first, rows.count, scratch);
    layout_.pack_rows(part.tensor->type, rows.count, part.columns(), stored.data(), to);
    return stored;
  }

  const Layout& layout_;
  ThreadPool& threads_;
  std::vector<std::vector<std::byte>> scratch_;
  bool hashes_;
  std::vector<FastHash> piece_hashes_;
};

void upload(Device& device, std::span<const UploadBatch> batches, Packer& packer,
            const std::function<void(uint64_t)>& advance) {
  const size_t bytes = std::ranges::max_element(batches, {}, &UploadBatch::bytes)->bytes;
  const std::array buffers{Buffer(device, bytes, MemoryKind::Pinned),
                           Buffer(device, bytes, MemoryKind::Pinned)};
  // Declared after the buffers, so that it finishes its copies before they go, whatever is thrown.
  const std::unique_ptr<Stream> stream =
      device.create_stream({.threads = 1, .variants = std::vector<std::string>{}});
  const std::array copied{stream->create_event(), stream->create_event()};
  for (size_t n = 0; n < batches.size(); ++n) {
    const UploadBatch& batch = batches[n];
    const Span& staging = buffers[n % 2].span();
    copied[n % 2]->wait();
    packer.pack(batch, staging.data);
    for (size_t i = 0; i < batch.pieces.size(); ++i) {
      stream->copy(staging.slice(batch.offsets[i], batch.pieces[i].span.size), batch.pieces[i].span);
    }
    copied[n % 2]->mark();
    advance(batch.bytes);
  }
  stream->synchronize();
}

}  // namespace

void load_weights(const DeviceBudget& budget, std::span<const WeightSlot> slots, ThreadPool& threads,
                  const std::function<void(uint64_t bytes)>& advance, FastHash* hash) {
  std::vector<WeightSlot> pieces = cut_into_pieces(slots, *budget.layout);
  const auto host_writes_it = [&](const WeightSlot& piece) {
    return is_host(piece.span.kind) || budget.device->info().shares_host_memory;
  };
  const auto staged = std::stable_partition(pieces.begin(), pieces.end(), host_writes_it);
  const size_t batch_bytes = std::min<uint64_t>(kUploadBatchBytes, budget.max_allocation);
  Packer packer(*budget.layout, threads, hash != nullptr);
  for (const UploadBatch& batch : group_into_batches({pieces.begin(), staged}, batch_bytes)) {
    packer.pack(batch, nullptr);
    advance(batch.bytes);
  }
  if (staged != pieces.end())
    upload(*budget.device, group_into_batches({staged, pieces.end()}, batch_bytes), packer, advance);
  if (hash != nullptr) *hash = packer.hash();
}

}  // namespace trivet
