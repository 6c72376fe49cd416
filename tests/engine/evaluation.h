// Shorthand for the tests that run an engine.
#pragma once

#include <gmock/gmock.h>

#include <span>
#include <string>
#include <vector>

#include "engine/engine.h"

namespace trivet::test {

/// Two ways to the same logits differ by this much at most, in relative L2, if the weights are floats. Each
/// op keeps 11 significant bits, and the bound is the one that the comparison with transformers has.
inline constexpr double kFloatError = 0.005;

Device& cpu();

std::vector<Token> random_tokens(int count, uint64_t seed = 1, int vocabulary = 300);

/// Continues the sequence, and gives the logits after each token, row after row.
std::vector<float> logits_of(Engine& engine, Sequence& sequence, std::span<const Token> tokens);
/// For a sequence of its own.
std::vector<float> logits_of(Engine& engine, std::span<const Token> tokens);

/// Matches a callable that throws an Error with all of these in its message.
template <class... Parts>
auto fails_with(const Parts&... parts) {
  return testing::ThrowsMessage<Error>(testing::AllOf(testing::HasSubstr(parts)...));
}

}  // namespace trivet::test
