#include "generation/prompt_budget.h"

#include <algorithm>
#include <numeric>

#include "base/arithmetic.h"
#include "engine/option_limits.h"

namespace trivet {

std::vector<int> share_prompt_budget(std::span<const int> unread, int budget, bool whole_chunks) {
  std::vector<int> shares(unread.size());
  if (unread.empty()) return shares;
  std::vector<size_t> shortest_first(unread.size());
  std::iota(shortest_first.begin(), shortest_first.end(), 0);
  std::ranges::stable_sort(shortest_first, {}, [&](size_t index) { return unread[index]; });

  const int reserved = std::min(unread[0], ceil_div(budget, 2));
  shares[0] = whole_chunks ? std::min(unread[0], budget) : reserved;
  int left = std::max(budget - reserved, 1);  // Even with steps of one token, a short prompt gets its turn.
  for (const size_t index : shortest_first) {
    if (left <= 0) break;
    const int given = index == 0 ? reserved : 0;
    shares[index] = std::min(unread[index], whole_chunks ? budget : given + left);
    left -= shares[index] - given;
  }
  return shares;
}

bool is_long_prompt(int unread, int micro_batch) {
  // Larger steps than the usual ones hold replies up for longer, so they do not raise the bar.
  constexpr int kLongPromptSteps = 4;
  return unread > kLongPromptSteps * std::min(micro_batch, kDefaultMicroBatch);
}

}  // namespace trivet
