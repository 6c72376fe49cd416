// Where the references for the recurrent ops find a token. They deliberately share no indexing code with the
// backends.
#pragma once

#include <algorithm>

#include "ops/recurrent.h"

namespace trivet::reference {

/// One of the sequences that `Runs` describes.
struct SequenceView {
  const Runs& runs;
  int index;

  int start(int sequence) const { return std::clamp(runs.starts[sequence], 0, runs.tokens); }
  int tokens() const { return runs.starts != nullptr ? start(index + 1) - start(index) : runs.longest; }
  int slot() const { return runs.slots != nullptr ? runs.slots[index] : index; }
  bool resumes() const { return runs.resumes != nullptr ? runs.resumes[index] != 0 : runs.resume; }

  bool is_padding(bool stateful) const {
    return slot() == runs.pad_slot || (stateful && (slot() < 0 || slot() >= runs.slot_count));
  }

  template <class Void>
  int64_t at(const TokenRows<Void>& rows, int token, int item) const {
    const int64_t first =
        runs.starts != nullptr ? start(index) * rows.token_stride : index * rows.sequence_stride;
    return first + token * rows.token_stride + item * rows.item_stride;
  }
};

}  // namespace trivet::reference
