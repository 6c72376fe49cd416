#pragma once

#include "generation/speculation/drafter.h"

namespace trivet {

/// Prompt lookup: finds the longest earlier occurrence of the text's end, and proposes what followed it
/// there.
class LookupDrafter final : public Drafter {
 public:
  std::vector<Token> propose(std::span<const Token> text, int max_count) override;
};

}  // namespace trivet
