// What the tests of the recurrent ops share.
#pragma once

#include <algorithm>
#include <deque>
#include <numeric>
#include <optional>

#include "ops/reference/recurrent.h"
#include "self_check/harness/mirrored_array.h"
#include "support/compare.h"
#include "support/devices.h"

namespace trivet::test {

/// Moves item 1 of an array 2^33 values further from the array's start, by moving the start back.
template <class Void>
void move_far(Void*& data, TensorType type, int64_t& stride) {
  constexpr int64_t kFar = int64_t{1} << 33;
  data = reinterpret_cast<Void*>(reinterpret_cast<uintptr_t>(data) - kFar * value_bytes(type));
  stride += kFar;
}

struct RunsCase {
  std::vector<int32_t> lengths;
  std::vector<int32_t> slots;    ///< none: each sequence has its own number
  std::vector<uint8_t> resumes;  ///< none: all do
  bool ragged = true;            ///< if not, the lengths are equal
  int slot_count = 8;
  int pad_slot = -1;

  int sequences() const { return static_cast<int>(lengths.size()); }
  int tokens() const { return std::accumulate(lengths.begin(), lengths.end(), 0); }
};

/// Sequence 0 is padding, and sequence 1 has slot 1, so `move_far` may be applied to both axes.
inline RunsCase only_the_second(int tokens) {
  return {.lengths = {tokens, tokens}, .slots = {-1, 1}, .ragged = false};
}

class RecurrentTest : public DeviceTest {
 protected:
  void SetUp() override {
    DeviceTest::SetUp();
    if (!IsSkipped() && !HasFatalFailure()) harness_.emplace(device(), stream());
  }

  RecurrentOps& ops() { return harness_->ops().recurrent(); }

  MirroredArray& mirror(TensorType type, const std::vector<float>& values) {
    return twins_.emplace_back(*harness_, values, type);
  }

  MirroredArray& random_twin(TensorType type, int64_t count, float deviation = 1) {
    return mirror(type, random_.normals(count, deviation));
  }

  void* scratch(size_t bytes) { return harness_->scratch(bytes); }

  template <class Index>
  const Index* indices(Side side, const std::vector<Index>& values) {
    return Placer{side == Side::Host ? nullptr : &*harness_}(values);
  }

  Runs runs(Side side, const RunsCase& given) {
    starts_.assign(given.lengths.size() + 1, 0);
    std::partial_sum(given.lengths.begin(), given.lengths.end(), starts_.begin() + 1);
    return {.sequences = given.sequences(),
            .tokens = given.tokens(),
            .longest = std::ranges::max(given.lengths),
            .starts = given.ragged ? indices(side, starts_) : nullptr,
            .slots = indices(side, given.slots),
            .slot_count = given.slot_count,
            .pad_slot = given.pad_slot,
            .resumes = indices(side, given.resumes)};
  }

  Random random_;

 private:
  std::optional<OpHarness> harness_;
  std::deque<MirroredArray> twins_;
  std::vector<int32_t> starts_;
};

}  // namespace trivet::test
