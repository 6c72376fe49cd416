#include "files/vocabulary/sentence_piece_keys.h"

#include <unordered_map>
#include <utility>

namespace trivet {

bool is_byte_spelling(std::string_view spelling) {
  return spelling.size() == 6 && spelling.starts_with("<0x") &&
         spelling.find_first_not_of("0123456789ABCDEF", 3) == 5 && spelling.back() == '>';
}

std::vector<double> scores_of_merges(std::span<const std::string> merges,
                                     std::span<const std::string> tokens) {
  std::unordered_map<std::string, size_t> first_ranks;
  for (size_t rank = 0; rank < merges.size(); ++rank) {
    std::string joined = merges[rank];
    std::erase(joined, ' ');
    first_ranks.try_emplace(std::move(joined), rank);
  }
  std::vector<double> scores;
  scores.reserve(tokens.size());
  for (const std::string& token : tokens) {
    const auto found = first_ranks.find(token);
    scores.push_back(0.0 - static_cast<double>(found != first_ranks.end() ? found->second : merges.size()));
  }
  return scores;
}

}  // namespace trivet
