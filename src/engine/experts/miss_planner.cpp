#include "engine/experts/miss_planner.h"

#include <algorithm>
#include <cmath>
#include <tuple>

namespace trivet {
namespace {

/// Whether two scores differ by more than chance would make them. A score's variance is half of its mean.
bool is_clearly_hotter(float score, float other) {
  constexpr float kDeviations = 3.5F;
  return score - other > kDeviations * std::sqrt((score + other) / 2);
}

}  // namespace

MissPlanner::MissPlanner(const ExpertCosts& costs) : costs_(costs) {
  for (std::vector<int>* list : {&admitted_, &streamed_, &on_cpu_}) list->reserve(kMaxExperts);
}

void MissPlanner::clear() {
  for (std::vector<int>* list : {&admitted_, &streamed_, &on_cpu_}) list->clear();
}

void MissPlanner::share(ExpertCache& cache) {
  clear();
  for (int expert = 0; expert < cache.experts(); ++expert) {
    if (cache.uses(expert) > 0 && !cache.holds(expert)) on_cpu_.push_back(expert);
  }
  // The bus takes from the end: what would cost the CPU most, and then what is most worth caching.
  std::ranges::sort(on_cpu_, {},
                    [&](int expert) { return std::tuple(cache.uses(expert), cache.score(expert), expert); });

  const int copies = balanced_copies(cache);
  // A few go straight into the coldest slots, whatever their scores: that saves a second pass on the device,
  // and the next tokens often choose the same experts. Many would flush the cache.
  const bool are_few = 4 * copies <= cache.slots();
  for (int i = 0; i < copies; ++i) {
    const int expert = on_cpu_.back();
    on_cpu_.pop_back();
    const int slot = are_few ? cache.coldest_unused() : ExpertCache::kNoSlot;
    if (slot != ExpertCache::kNoSlot) cache.put(expert, slot);
    (slot != ExpertCache::kNoSlot ? admitted_ : streamed_).push_back(expert);
  }
  std::ranges::sort(streamed_);
  if (copies == 0 && !on_cpu_.empty()) admit_on_credit(cache);
}

void MissPlanner::stream_all(const ExpertCache& cache, int prefetched) {
  clear();
  for (int expert = 0; expert < cache.experts(); ++expert) {
    if (!cache.holds(expert) && (cache.uses(expert) > 0 || std::ssize(streamed_) < prefetched))
      streamed_.push_back(expert);
  }
}

double MissPlanner::cpu_cost(const ExpertCache& cache, int expert) const {
  return std::max(costs_.read, costs_.multiply * cache.uses(expert));
}

/// The CPU takes misses from the start of `on_cpu_` for as long as that makes the slower side faster.
int MissPlanner::balanced_copies(const ExpertCache& cache) const {
  auto copies = static_cast<int>(on_cpu_.size());
  double cpu_time = 0;
  for (const int expert : on_cpu_) {
    cpu_time += cpu_cost(cache, expert);
    if (cpu_time > costs_.copy * copies) break;
    --copies;
  }
  return copies;
}

/// On a slow bus no copy pays within its step, but the cache must still follow the text.
void MissPlanner::admit_on_credit(ExpertCache& cache) {
  // Such copies take at most this fraction of the time that the CPU spends on misses.
  constexpr double kCreditShare = 0.25;
  constexpr double kMaxSavedCopies = 8;

  for (const int expert : on_cpu_) credit_ += kCreditShare * cpu_cost(cache, expert);
  credit_ = std::min(credit_, kMaxSavedCopies * costs_.copy);
  if (credit_ < costs_.copy) return;
  const auto hottest = std::ranges::max_element(on_cpu_, {}, [&](int expert) { return cache.score(expert); });
  const int slot = cache.coldest_unused();
  if (slot == ExpertCache::kNoSlot || !is_clearly_hotter(cache.score(*hottest), cache.score_in(slot))) return;
  credit_ -= costs_.copy;
  cache.put(*hottest, slot);
  admitted_.push_back(*hottest);
  on_cpu_.erase(hottest);
}

int slot_for_streamed(const ExpertCache& cache, int expert) {
  // Experts that are about equally used would otherwise trade places in every step.
  constexpr float kMargin = 1.25F;
  const int slot = cache.coldest();
  const bool gains = slot != ExpertCache::kNoSlot && cache.score(expert) > kMargin * cache.score_in(slot);
  return gains ? slot : ExpertCache::kNoSlot;
}

}  // namespace trivet
