#pragma once

#include <memory>
#include <span>
#include <vector>

#include "device/buffer.h"
#include "self_check/harness/random.h"

namespace trivet {

/// Values in device memory that a OpHarness owns.
template <class T>
struct DeviceArray {
  Span span;

  T* data() const { return span.as<T>(); }
};

/// For the ops that work on a matrix or on rows.
inline OpLimits matmul_limits(int tokens, int columns) {
  return {.tokens = tokens, .sequences = 1, .columns = columns, .heads = 1, .vocabulary = 1};
}

/// Buffers that one OpHarness may leave to the next on its device. Allocating them takes longer than a small
/// case does.
struct HarnessMemory {
  Buffer workspace;
  Buffer staging;
};

/// The ops and the device memory of one case.
///
/// Inputs get allocations of their exact size, so that a sanitizer sees a stray read. Outputs and the
/// workspace lie between guards, and every download throws a WrongResult if a guard has changed.
class OpHarness {
 public:
  /// The workspace starts full of NaNs.
  OpHarness(Device& device, Stream& stream, const OpLimits& limits = matmul_limits(1, 1),
            HarnessMemory* reused = nullptr);
  ~OpHarness();

  Ops& ops() { return *ops_; }

  /// The array of an empty vector has a null pointer.
  template <class T>
  DeviceArray<T> input(const std::vector<T>& values) {
    return overwrite({allocate(values.size() * sizeof(T))}, values);
  }

  template <class T>
  DeviceArray<T> output(const std::vector<T>& initial) {
    return overwrite({allocate_guarded(initial.size() * sizeof(T))}, initial);
  }

  /// Between guards, and full of NaNs. Null if there are no bytes.
  template <class T = std::byte>
  T* scratch(size_t bytes) {
    return bytes == 0 ? nullptr : poisoned(allocate_guarded(bytes)).as<T>();
  }

  /// Packs the rows for the device, in two pieces if there are enough, as a loader does.
  Matrix input(const StoredMatrix& stored);

  /// A matrix that has the rows of `stored`, a multiple of Layout::kRowGroup, `times` over.
  Matrix repeat(const StoredMatrix& stored, int times);

  /// A cache of zeroed pages.
  PagedCache cache(TensorType type, int pages, int kv_heads, int head_size);

  template <class T>
  DeviceArray<T> overwrite(DeviceArray<T> array, const std::vector<T>& values) {
    write(std::as_bytes(std::span(values)), array.span);
    return array;
  }

  template <class T>
  std::vector<T> download(DeviceArray<T> array) {
    std::vector<T> values(array.span.size / sizeof(T));
    read(array.span, std::as_writable_bytes(std::span(values)));
    check_guards();
    return values;
  }

  void check_guards();

 private:
  Span allocate(size_t bytes);
  Span allocate_guarded(size_t bytes);
  Span within_guards(const Span& whole);
  Span poisoned(const Span& span);
  Span staging(size_t bytes);
  void copy_and_wait(const Span& from, const Span& to);
  void fill(const Span& span, int byte);
  void write(std::span<const std::byte> from, const Span& to);
  void read(const Span& from, std::span<std::byte> to);

  Device& device_;
  Stream& stream_;
  HarnessMemory own_memory_;
  HarnessMemory& memory_;
  std::vector<Buffer> buffers_;
  std::vector<Span> guards_;
  std::unique_ptr<Ops> ops_;
};

}  // namespace trivet
