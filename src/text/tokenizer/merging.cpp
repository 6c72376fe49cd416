#include "text/tokenizer/merging.h"

#include <algorithm>
#include <utility>

namespace trivet {
namespace {

constexpr size_t kNoNode = SIZE_MAX;

}  // namespace

std::span<const Symbol> Merger::merge(std::string_view word, size_t limit) {
  // The text that follows can regroup the last few symbols, so this many do not count toward the limit.
  constexpr size_t kUnsettled = 1024;
  symbols_.clear();
  for (size_t covered = 0; covered < word.size();) {
    if (symbols_.size() > kUnsettled && symbols_.size() - kUnsettled > limit) break;
    covered = extend(word, covered);
  }
  return symbols_;
}

size_t Merger::extend(std::string_view word, size_t covered) {
  size_t kept = symbols_.size();
  size_t start = covered;
  for (size_t overlap = 2;; overlap *= 2) {
    while (kept > 0 && symbols_.size() - kept < overlap) start -= symbols_[--kept].size;
    // A window goes at least as far forward as back, which keeps the whole work linear.
    const size_t back = covered - start;
    const size_t size = merge_window(word.substr(start), back + std::max(back, window_bytes_));
    if (kept > 0 && nodes_.front().symbol != symbols_[kept]) continue;

    symbols_.resize(kept);
    for (size_t i = 0; i != kNoNode; i = nodes_[i].next) symbols_.push_back(nodes_[i].symbol);
    return start + size;
  }
}

size_t Merger::merge_window(std::string_view text, size_t size) {
  nodes_.clear();
  size_t end = 0;
  for (; end < std::min(size, text.size()); end += nodes_.back().symbol.size) {
    const size_t index = nodes_.size();
    nodes_.push_back(
        {rules_.first_symbol(text.substr(end)), end, index == 0 ? kNoNode : index - 1, index + 1});
  }
  nodes_.back().next = kNoNode;
  for (size_t left = 0; left < nodes_.size(); ++left) offer_pair(text, left);

  while (!pairs_.empty()) {
    std::pop_heap(pairs_.begin(), pairs_.end());
    const Pair best = pairs_.back();
    pairs_.pop_back();
    Node& left = nodes_[best.left];
    if (left.next == kNoNode || left.symbol.size + nodes_[left.next].symbol.size != best.size) continue;
    left.symbol = {best.merge.token, best.size};
    left.next = std::exchange(nodes_[left.next].next, kNoNode);
    if (left.next != kNoNode) nodes_[left.next].previous = best.left;
    offer_pair(text, left.previous);
    offer_pair(text, best.left);
  }
  return end;
}

void Merger::offer_pair(std::string_view text, size_t left) {
  if (left == kNoNode || nodes_[left].next == kNoNode) return;
  const Node& node = nodes_[left];
  const Symbol& right = nodes_[node.next].symbol;
  const uint32_t size = node.symbol.size + right.size;
  if (const auto merge = rules_.find_merge(node.symbol.token, right.token, text.substr(node.start, size))) {
    pairs_.push_back({*merge, left, size});
    std::push_heap(pairs_.begin(), pairs_.end());
  }
}

}  // namespace trivet
