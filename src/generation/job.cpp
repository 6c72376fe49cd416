#include "generation/job.h"

#include <new>

#include "base/fail.h"

namespace trivet {

std::string JobEnd::error() const {
  if (!failure) return "";
  try {
    std::rethrow_exception(failure);
  } catch (const std::bad_alloc&) {
    return "out of memory";
  } catch (const std::exception& error) {
    return error.what();
  }
}

Job Job::copy_settings() const {
  return {.max_tokens = max_tokens,
          .sampling = sampling,
          .tokenizer = tokenizer,
          .stop_strings = stop_strings,
          .ignores_end = ignores_end,
          .top_logprobs = top_logprobs,
          .scores_prompt = scores_prompt,
          .reasoning_budget = reasoning_budget,
          .cache_scope = cache_scope,
          .skips_queue_limit = skips_queue_limit};
}

void check_prompt_fits(size_t tokens, int context) {
  if (tokens <= static_cast<size_t>(context)) return;
  throw ContextFull(
      fmt::format("the prompt has {} tokens, but the context holds {}; shorten it, or raise -c above {} to "
                  "leave room for a reply",
                  tokens, context, tokens));
}

void check_prompt(const Engine& engine, std::span<const Token> prompt, std::span<const TileSpan> tiles) {
  if (prompt.empty()) fail("the prompt is empty, and this model has no start token; give it some text");
  check_prompt_fits(prompt.size(), engine.context());
  engine.check_tokens(prompt);
  const int step = engine.plan().capacity.micro_batch;
  for (const TileSpan& tile : tiles) {
    if (tile.is_bidirectional && tile.size() > step)
      fail("this model reads an image's {} tokens in one step, but a step has {}; raise -ub", tile.size(),
           step);
  }
}

}  // namespace trivet
