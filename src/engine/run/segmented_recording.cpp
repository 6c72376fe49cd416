#include "engine/run/segmented_recording.h"

#include <algorithm>

namespace trivet {

SegmentedRecording::SegmentedRecording(Stream& stream, const std::vector<Piece>& pieces) {
  for (auto first = pieces.begin(); first != pieces.end();) {
    if (first->needs_host) {
      segments_.push_back(std::make_unique<RepeatedWork>(first++->work));
      continue;
    }
    const auto end = std::find_if(first, pieces.end(), std::mem_fn(&Piece::needs_host));
    segments_.push_back(stream.record([segment = std::vector(first, end)] {
      for (const Piece& piece : segment) piece.work();
    }));
    first = end;
  }
}

void SegmentedRecording::replay() const {
  for (const auto& segment : segments_) segment->replay();
}

}  // namespace trivet
