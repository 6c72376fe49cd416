#include "ops/reference/top_candidates.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace trivet::reference {

std::vector<Candidate> top_candidates(const TopCandidatesOp& op) {
  const auto rank = [](const Candidate& c) {
    return std::pair(std::isnan(c.logit) ? -INFINITY : -c.logit, c.id);
  };
  std::vector<Candidate> out;
  std::vector<Candidate> all(op.vocabulary);
  for (int row = 0; row < op.rows; ++row) {
    for (int id = 0; id < op.vocabulary; ++id) all[id] = {id, op.logits[row * all.size() + id]};
    std::ranges::partial_sort(all, all.begin() + op.count, {}, rank);
    out.insert(out.end(), all.begin(), all.begin() + op.count);
  }
  return out;
}

}  // namespace trivet::reference
