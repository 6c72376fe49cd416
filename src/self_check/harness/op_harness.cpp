#include "self_check/harness/op_harness.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <string>

#include "self_check/harness/wrong_result.h"

namespace trivet {
namespace {

constexpr size_t kGuardBytes = 4 * kBufferAlignment;
/// Pinning is slow, so the staging buffer starts large enough for most cases.
constexpr size_t kStagingBytes = size_t{1} << 20;
constexpr int kGuardByte = 0xA5;
/// Repeated, this byte is a NaN in F32 and F16, and -1 as an integer.
constexpr int kGarbageByte = 0xFF;

/// The first `bytes` of a buffer, which is replaced if it has fewer.
Span room_in(Buffer& buffer, Device& device, size_t bytes, MemoryKind kind) {
  if (bytes > buffer.span().size) buffer = Buffer(device, bytes, kind);
  return buffer.span().slice(0, bytes);
}

}  // namespace

OpHarness::OpHarness(Device& device, Stream& stream, const OpLimits& limits, HarnessMemory* reused)
    : device_(device), stream_(stream), memory_(reused != nullptr ? *reused : own_memory_) {
  const size_t bytes = device.layout().workspace_bytes(limits) + 2 * kGuardBytes;
  const Span workspace = within_guards(room_in(memory_.workspace, device, bytes, MemoryKind::Device));
  ops_ = stream.create_ops(limits, poisoned(workspace));
}

OpHarness::~OpHarness() {
  try {
    stream_.synchronize();
  } catch (const std::exception&) {
    // A download reports failed work. This wait only keeps the memory alive for work that is still queued.
  }
}

Matrix OpHarness::input(const StoredMatrix& stored) {
  const Layout& layout = device_.layout();
  const auto& [type, rows, columns, bytes] = stored;
  const Span packed = staging(layout.matrix_bytes(type, rows, columns));
  std::memset(packed.data, kGarbageByte, packed.size);

  const int head = rows > Layout::kRowGroup ? Layout::kRowGroup : 0;
  if (head > 0) layout.pack_rows(type, head, columns, bytes.data(), packed.data);
  layout.pack_rows(type, rows - head, columns, bytes.data() + head * row_bytes(type, columns),
                   packed.data + (head > 0 ? layout.matrix_bytes(type, head, columns) : 0));

  const Span weights = allocate(packed.size);
  copy_and_wait(packed, weights);
  return {weights.data, type, rows, columns};
}

Matrix OpHarness::repeat(const StoredMatrix& stored, int times) {
  const Matrix once = input(stored);
  const Span piece = buffers_.back().span();
  const Span whole = allocate(piece.size * times);
  for (int i = 0; i < times; ++i) stream_.copy(piece, whole.slice(i * piece.size, piece.size));
  return {whole.data, once.type, once.rows * times, once.columns};
}

PagedCache OpHarness::cache(TensorType type, int pages, int kv_heads, int head_size) {
  const Span span = allocate_guarded(pages * device_.layout().page_bytes(type, kv_heads, head_size));
  stream_.zero(span);
  return {span.data, type};
}

Span OpHarness::allocate(size_t bytes) { return buffers_.emplace_back(device_, bytes).span(); }

Span OpHarness::allocate_guarded(size_t bytes) { return within_guards(allocate(bytes + 2 * kGuardBytes)); }

Span OpHarness::within_guards(const Span& whole) {
  for (const size_t offset : {size_t{0}, whole.size - kGuardBytes}) {
    fill(guards_.emplace_back(whole.slice(offset, kGuardBytes)), kGuardByte);
  }
  return whole.slice(kGuardBytes, whole.size - 2 * kGuardBytes);
}

Span OpHarness::poisoned(const Span& span) {
  fill(span, kGarbageByte);
  return span;
}

Span OpHarness::staging(size_t bytes) {
  return room_in(memory_.staging, device_, std::max(bytes, kStagingBytes), MemoryKind::Pinned)
      .slice(0, bytes);
}

void OpHarness::copy_and_wait(const Span& from, const Span& to) {
  stream_.copy(from, to);
  stream_.synchronize();
}

void OpHarness::fill(const Span& span, int byte) {
  const Span host = staging(std::min(span.size, kStagingBytes));
  std::memset(host.data, byte, host.size);
  for (size_t at = 0; at < span.size; at += host.size) {
    const size_t size = std::min(host.size, span.size - at);
    stream_.copy(host.slice(0, size), span.slice(at, size));
  }
  stream_.synchronize();
}

void OpHarness::write(std::span<const std::byte> from, const Span& to) {
  const Span host = staging(from.size());
  std::ranges::copy(from, host.data);
  copy_and_wait(host, to);
}

void OpHarness::read(const Span& from, std::span<std::byte> to) {
  const Span host = staging(from.size);
  copy_and_wait(from, host);
  std::copy_n(host.data, host.size, to.begin());
}

void OpHarness::check_guards() {
  std::array<std::byte, kGuardBytes> found{};
  for (size_t i = 0; i < guards_.size(); ++i) {
    read(guards_[i], found);
    if (std::ranges::all_of(found, [](std::byte byte) { return byte == std::byte{kGuardByte}; })) continue;
    throw WrongResult(std::string("an op wrote ") + (i % 2 == 0 ? "before " : "past ") +
                      (i < 2 ? "the workspace" : "output or cache number " + std::to_string(i / 2)));
  }
}

}  // namespace trivet
