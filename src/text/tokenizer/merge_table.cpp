#include "text/tokenizer/merge_table.h"

#include <string_view>

#include "base/fail.h"
#include "base/printable.h"

namespace trivet {
namespace {

uint64_t hash(Token left, Token right) {
  constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
  const uint64_t product = (static_cast<uint64_t>(left) << 32 | static_cast<uint32_t>(right)) * kGoldenRatio;
  return product ^ (product >> 32);
}

}  // namespace

MergeTable::MergeTable(std::span<const std::string> merges, const Vocabulary& vocabulary)
    : index_(merges.size()) {
  rules_.reserve(merges.size());
  std::string joined;
  for (const std::string_view merge : merges) {
    const size_t space = merge.find(' ', 1);
    if (space == std::string_view::npos) {
      fail("the tokenizer's merge '{}' is not two tokens; download or convert the model again",
           printable(merge));
    }
    const std::string_view left = merge.substr(0, space);
    const std::string_view right = merge.substr(space + 1);
    const Rule rule{vocabulary.find(left), vocabulary.find(right),
                    vocabulary.find(joined.assign(left).append(right))};
    // Such a rule would make a control token out of plain text, or could never apply.
    if (rule.left == kNoToken || rule.right == kNoToken || rule.result == kNoToken) continue;
    if (find(rule.left, rule.right) != HashIndex::kAbsent) continue;
    index_.add(hash(rule.left, rule.right), static_cast<int32_t>(rules_.size()));
    rules_.push_back(rule);
  }
}

std::optional<Merge> MergeTable::find_merge(Token left, Token right) const {
  const int32_t rank = find(left, right);
  if (rank == HashIndex::kAbsent) return std::nullopt;
  return Merge{static_cast<double>(rank), rules_[rank].result};
}

int32_t MergeTable::find(Token left, Token right) const {
  return index_.find(hash(left, right),
                     [&](int32_t rank) { return rules_[rank].left == left && rules_[rank].right == right; });
}

}  // namespace trivet
