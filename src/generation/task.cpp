#include "generation/task.h"

namespace trivet {

void Task::continue_with(const Prediction& prediction, int context) {
  try {
    const Choice choice = chooser.choose(prediction, tokens);
    tokens.push_back(choice.token);
    ++end.generated_tokens;
    if (!job.listener->on_token(choice)) return finish(StopReason::EndOfReply);
  } catch (const std::exception& error) {
    return fail(error.what());
  }
  if (end.generated_tokens == job.max_tokens) return finish(StopReason::TokenLimit);
  if (size() > context) finish(StopReason::ContextFull);
}

void Task::finish(StopReason stop) {
  end.stop = stop;
  is_over = true;
}

void Task::fail(std::string error) {
  end.error = std::move(error);
  is_over = true;
}

}  // namespace trivet
