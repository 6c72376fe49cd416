// The largest logits of a row, without sorting it.
//
// The row is divided into interleaved segments, and each segment's maximum is found. The `count`th largest of
// those maxima is a threshold that all wanted logits reach, and few others do. The logits that reach it form
// a shortlist, which is then ranked.
#pragma once

#include "kernels/ranking.h"
#include "kernels/workspace.h"

namespace trivet::kernels {

/// The op, and each row's share of the workspace.
struct CandidateSearch {
  static constexpr int kThreads = Workspace::kSegments;

  TopCandidatesOp op;
  RankKey* scratch;

  constexpr const float* logits(int row) const { return row_at(op.logits, row, op.vocabulary); }
  constexpr RankKey* segment_bests(int row) const {
    return row_at(scratch, row, 1 + Workspace::kSegments + shortlist_capacity(op.vocabulary, op.count));
  }
  TRIVET_DEVICE int* shortlist_size(int row) const {
    return reinterpret_cast<int*>(segment_bests(row) + Workspace::kSegments);
  }
  constexpr RankKey* shortlist(int row) const { return segment_bests(row) + Workspace::kSegments + 1; }
};

/// Logit i belongs to segment i % kSegments. A work-group searches eight segments.
template <Thread T>
struct FindSegmentBests : CandidateSearch {
  static constexpr int kSegmentsPerGroup = 8;
  static constexpr int kSlices = kThreads / kSegmentsPerGroup;

  TRIVET_DEVICE void operator()(const T& t) const {
    const int row = t.group().y;
    const int segment = t.group().x * kSegmentsPerGroup + t.id() % kSegmentsPerGroup;
    RankKey best = 0;
#pragma unroll 8
    for (int id = segment + t.id() / kSegmentsPerGroup * Workspace::kSegments; id < op.vocabulary;
         id += kSlices * Workspace::kSegments) {
      best = std::max(best, rank_key(logits(row)[id], id));
    }
    element<RankKey>(t.local(), t.id()) = best;
    t.barrier();
    if (t.id() >= kSegmentsPerGroup) return;
    for (int slice = 1; slice < kSlices; ++slice) {
      best = std::max(best, element<RankKey>(t.local(), slice * kSegmentsPerGroup + t.id()));
    }
    segment_bests(row)[segment] = best;
    if (segment == 0) *shortlist_size(row) = 0;
  }
};

/// The shortlist's order varies from run to run; its ranking does not.
template <Thread T>
struct MakeShortlist : CandidateSearch {
  static constexpr int kPerThread = 8;

  TRIVET_DEVICE void operator()(const T& t) const {
    const int row = t.group().y;
    const int first = t.group().x * kThreads * kPerThread + t.id();
    std::array<float, kPerThread> own;
#pragma unroll
    for (int i = 0; i < kPerThread; ++i)
      own[i] = logits(row)[std::min(first + i * kThreads, op.vocabulary - 1)];

    auto* bests = reinterpret_cast<RankKey*>(t.local());
    RankKey& threshold = bests[kThreads];
    const RankKey best = bests[t.id()] = segment_bests(row)[t.id()];
    t.barrier();
    if (rank_among(bests, kThreads, best) == op.count - 1) threshold = best;
    t.barrier();
#pragma unroll
    for (int i = 0; i < kPerThread; ++i) {
      const int id = first + i * kThreads;
      const RankKey key = rank_key(own[i], id);
      if (id < op.vocabulary && key >= threshold) shortlist(row)[t.count(shortlist_size(row))] = key;
    }
  }
};

template <Thread T>
struct RankShortlist : CandidateSearch {
  TRIVET_DEVICE void operator()(const T& t) const {
    const int row = t.group().y;
    const int size = *shortlist_size(row);
    for (int i = t.id(); i < size; i += kThreads) {
      const RankKey key = shortlist(row)[i];
      const int rank = rank_among(shortlist(row), size, key);
      const int id = id_of(key);
      if (rank < op.count) row_at(op.out, row, op.count)[rank] = {id, logits(row)[id]};
    }
  }
};

template <Thread T>
void top_candidates(Queue& queue, const TopCandidatesOp& op, const Workspace& workspace) {
  constexpr int kThreads = CandidateSearch::kThreads;
  constexpr size_t kLocalBytes = (kThreads + 1) * sizeof(RankKey);
  const CandidateSearch search{op, reinterpret_cast<RankKey*>(workspace.scratch)};
  T::launch(queue, FindSegmentBests<T>{search}, {kThreads / FindSegmentBests<T>::kSegmentsPerGroup, op.rows},
            kLocalBytes);
  T::launch(queue, MakeShortlist<T>{search},
            {ceil_div(op.vocabulary, kThreads * MakeShortlist<T>::kPerThread), op.rows}, kLocalBytes);
  T::launch(queue, RankShortlist<T>{search}, {1, op.rows}, 0);
}

}  // namespace trivet::kernels
