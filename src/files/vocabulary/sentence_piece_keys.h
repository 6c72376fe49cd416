// Derives GGUF's keys for a SentencePiece vocabulary that came as a tokenizer.json.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace trivet {

/// Whether a token is spelled like "<0x0A>".
bool is_byte_spelling(std::string_view spelling);

/// Other engines merge SentencePiece by score, so each token's score is minus the rank of its first merge.
std::vector<double> scores_of_merges(std::span<const std::string> merges,
                                     std::span<const std::string> tokens);

}  // namespace trivet
