#pragma once

#include "generation/speculation/drafter.h"

namespace trivet {

/// Prompt lookup: finds the longest earlier occurrence of the text's end, and proposes what followed it
/// there.
class LookupDrafter final : public TextDrafter {
 public:
  std::vector<Token> continue_text(std::span<const Token> text, int max_count) override;
};

}  // namespace trivet
