// Sorts a prompt's choices by expert, so that each expert's tokens are neighbouring rows of one matmul.
#pragma once

#include "kernels/expert/bank.h"
#include "kernels/matmul/token_groups.h"
#include "kernels/reduce.h"

namespace trivet::kernels {

struct SortedChoices {
  BankChoices choices;
  int count = 0;              ///< the number of choices
  int* per_expert = nullptr;  ///< [choices.count]: how many name each expert
  int* row_of = nullptr;      ///< [count]: the row of each choice that is in the bank
  int rows = 0;
  TokenGroups groups;
};

/// A prefix sum: over the threads before this one, and over all.
struct RunningSum {
  int before = 0;
  int total = 0;
};

/// What the two kernels share. Each has a work-group for every expert.
template <Thread T>
struct SortingGroup {
  static constexpr int kThreads = 256;
  static constexpr int kSubGroups = kThreads / T::kLanes;
  static constexpr int kLocalBytes = kSubGroups * sizeof(int);

  static TRIVET_DEVICE RunningSum add_up(const T& t, int value) {
    RunningSum sum{0, value};
#pragma unroll
    for (int mask = 1; mask < T::kLanes; mask *= 2) {
      const int other = swap_lanes(t, sum.total, mask);
      if ((t.id() & mask) != 0) sum.before += other;
      sum.total += other;
    }
    t.barrier();
    if (t.id() % T::kLanes == 0) element<int>(t.local(), t.id() / T::kLanes) = sum.total;
    t.barrier();
    sum.total = 0;
    for (int i = 0; i < kSubGroups; ++i) {
      if (i == t.id() / T::kLanes) sum.before += sum.total;
      sum.total += element<int>(t.local(), i);
    }
    return sum;
  }

  static TRIVET_DEVICE RunningSum count_own(const T& t, const SortedChoices& sorted) {
    int own = 0;
#pragma unroll 4
    for (int i = t.id(); i < sorted.count; i += kThreads)
      own += sorted.choices.at(i).expert == t.group().x ? 1 : 0;
    return add_up(t, own);
  }
};

template <Thread T>
struct CountChoices {
  static constexpr int kThreads = SortingGroup<T>::kThreads;

  SortedChoices sorted;

  TRIVET_DEVICE void operator()(const T& t) const {
    const RunningSum own = SortingGroup<T>::count_own(t, sorted);
    if (t.id() == 0) sorted.per_expert[t.group().x] = own.total;
  }
};

/// Gives an expert's choices their rows, and lists its tiles. The last expert marks what is left as unused.
template <Thread T>
struct PlaceChoices {
  static constexpr int kThreads = SortingGroup<T>::kThreads;

  SortedChoices sorted;

  TRIVET_DEVICE void operator()(const T& t) const {
    const int expert = t.group().x;
    const bool is_last = expert == sorted.choices.count - 1;
    const RunningSum own = SortingGroup<T>::count_own(t, sorted);
    const int first = TokenGroups::kAlignment * pieces_before(t, TokenGroups::kAlignment);
    const int end = first + own.total;

    int row = first + own.before;
    for (int i = t.id(); i < sorted.count; i += kThreads) {
      if (sorted.choices.at(i).expert != expert) continue;
      sorted.row_of[i] = row;
      sorted.groups.sources[row++] = i / sorted.choices.slots;
    }
    for (int i = end + t.id(); i < (is_last ? sorted.rows : round_up(end, TokenGroups::kAlignment));
         i += kThreads)
      sorted.groups.sources[i] = TokenGroups::kNoSource;

    for (int size = TokenGroups::kSmallestTile; size <= Workspace::kTileTokens; size *= 2) {
      const int first_tile = pieces_before(t, size);
      const int tiles = is_last ? sorted.groups.most_tiles(size) - first_tile : ceil_div(own.total, size);
      for (int i = t.id(); i < tiles; i += kThreads)
        sorted.groups.list(size)[first_tile + i] = {first + i * size, end, expert};
    }
  }

 private:
  /// How many pieces of `size` rows the experts before this one take.
  TRIVET_DEVICE int pieces_before(const T& t, int size) const {
    int pieces = 0;
    for (int i = t.id(); i < t.group().x; i += kThreads) pieces += ceil_div(sorted.per_expert[i], size);
    return SortingGroup<T>::add_up(t, pieces).total;
  }
};

template <Thread T>
void sort_choices(Queue& queue, const SortedChoices& sorted) {
  T::launch(queue, CountChoices<T>{sorted}, {sorted.choices.count}, SortingGroup<T>::kLocalBytes);
  T::launch(queue, PlaceChoices<T>{sorted}, {sorted.choices.count}, SortingGroup<T>::kLocalBytes);
}

}  // namespace trivet::kernels
