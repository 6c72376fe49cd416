#include "engine/plan/context_goals.h"

#include <algorithm>
#include <cstdint>

#include "engine/option_limits.h"

namespace trivet {
namespace {

/// A shorter context would hurt the user more than running a few layers on the CPU.
constexpr int64_t kMinContext = 1024;
/// Layers move to the CPU to leave room for a reply of kUsualReply tokens. If the flags forbid that, the
/// context shrinks until only kShortestReply are left.
constexpr int64_t kUsualReply = 4096;
constexpr int64_t kShortestReply = 256;

}  // namespace

int context_limit(const Model& model, const EngineOptions& options) {
  return options.context.value_or(std::min(model.hyperparameters().trained_context, kMaxContext));
}

ContextGoals context_goals(const Model& model, const EngineOptions& options) {
  const int longest = context_limit(model, options);
  if (options.context) return {longest, longest, longest, longest};

  int64_t maximum = std::min<int64_t>(int64_t{longest} * options.sequences, options.max_context);
  int64_t needed = 0;
  int64_t barely_needed = 0;
  if (options.one_reply) {
    const int64_t prompt = options.one_reply->prompt_tokens;
    const int64_t reply = options.one_reply->max_tokens < 0 ? longest : options.one_reply->max_tokens;
    maximum = std::clamp<int64_t>(prompt + reply, 1, maximum);
    needed = prompt + kUsualReply;
    barely_needed = prompt + kShortestReply;
  }
  const auto goal = [&](int64_t tokens) {
    return static_cast<int>(std::min({tokens, maximum, int64_t{longest}}));
  };
  return {.last_resort = goal(std::max(kMinContext, barely_needed)),
          .minimum = goal(std::max(kMinContext, needed)),
          .usual = goal(std::max<int64_t>(kUsualContext, needed)),
          .maximum = static_cast<int>(maximum)};
}

}  // namespace trivet
