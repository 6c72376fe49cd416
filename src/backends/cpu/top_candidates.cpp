#include "backends/cpu/top_candidates.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>

namespace trivet::cpu {
namespace {

/// A NaN ranks with the largest, so that the caller notices it.
float rank(float logit) { return std::isnan(logit) ? std::numeric_limits<float>::infinity() : logit; }

bool precedes(const Candidate& a, const Candidate& b) {
  return rank(a.logit) != rank(b.logit) ? rank(a.logit) > rank(b.logit) : a.id < b.id;
}

/// Keeps `best` as a heap with its worst on top, which most logits fail to beat.
void select_best(const float* logits, int vocabulary, std::span<Candidate> best) {
  int id = 0;
  for (Candidate& candidate : best) {
    candidate = {id, logits[id]};
    ++id;
  }
  std::ranges::make_heap(best, precedes);
  for (float worst = best.front().logit; id < vocabulary; ++id) {
    const Candidate next{id, logits[id]};
    if (next.logit <= worst || !precedes(next, best.front())) continue;
    std::ranges::pop_heap(best, precedes);
    best.back() = next;
    std::ranges::push_heap(best, precedes);
    worst = best.front().logit;
  }
  std::ranges::sort_heap(best, precedes);
}

}  // namespace

void top_candidates(const TopCandidatesOp& op, ThreadPool& pool) {
  pool.parallel_for(op.rows, [&](ptrdiff_t row) {
    select_best(op.logits + row * op.vocabulary, op.vocabulary,
                {op.out + row * op.count, static_cast<size_t>(op.count)});
  });
}

}  // namespace trivet::cpu
