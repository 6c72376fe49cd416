// Each function runs an op of compressed attention through a schedule, and throws a WrongResult if its
// definition does not allow what it gives.
#pragma once

#include "self_check/checks/compressed/steps.h"

namespace trivet {

struct CompressorCase {
  int size = 0;
  int ratio = 0;
  int series = 1;
  int rotated = 0;
  float score_deviation = 2;
};

/// Returns the entries.
BySequence<float> check_compressor(Device& device, Stream& stream, const CompressorCase& shape,
                                   const RunSchedule& schedule);

struct IndexerCase {
  int heads = 0;
  int size = 0;
  int rotated = 0;
  int count = 0;
  int score_rows = 1;
  int key_period = 0;          ///< if not 0, the keys repeat after this many
  float weight_deviation = 1;  ///< with NaN, any choice of blocks passes
  size_t skipped_steps = 0;    ///< first steps that are not run, and only lengthen the sequences
  bool weighs_heads = true;
};

/// Returns the blocks that the last token chose.
std::vector<int32_t> check_indexer(Device& device, Stream& stream, const IndexerCase& shape,
                                   const RunSchedule& schedule);

struct CompressedAttentionCase {
  int heads = 0;
  int groups = 1;
  int size = 0;
  int rotated = 0;
  int window = 0;
  int ratio = 0;
  int chosen = 0;  ///< or 0 for all blocks
  float sink_deviation = 2;
};

void check_compressed_attention(Device& device, Stream& stream, const CompressedAttentionCase& shape,
                                const RunSchedule& schedule);

struct GroupedProjectCase {
  TensorType type = TensorType::Q8_0;
  int groups = 0;
  int rows = 0;
  int columns = 0;
  int tokens = 1;
};

/// Returns whether the backend took the op. If not, it must have written nothing.
bool check_grouped_project(Device& device, Stream& stream, const GroupedProjectCase& shape);

}  // namespace trivet
