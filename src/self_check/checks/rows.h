// The ops that move or pick values. Each check throws a WrongResult if the device differs from the reference.
#pragma once

#include <vector>

#include "device/device.h"
#include "self_check/harness/random.h"

namespace trivet {

void check_embed(Device& device, Stream& stream, const StoredMatrix& table, int first_id,
                 const std::vector<int32_t>& ids, Random& random);

void check_gather(Device& device, Stream& stream, const std::vector<int32_t>& indices, int columns,
                  Random& random);

std::vector<Candidate> select_candidates(Device& device, Stream& stream, const std::vector<float>& logits,
                                         int vocabulary, int count);
void check_top_candidates(Device& device, Stream& stream, const std::vector<float>& logits, int vocabulary,
                          int count);

}  // namespace trivet
