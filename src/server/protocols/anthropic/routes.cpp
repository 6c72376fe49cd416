#include "server/protocols/anthropic/routes.h"

#include <fmt/format.h>

#include <array>
#include <exception>
#include <nlohmann/json.hpp>
#include <utility>

#include "server/protocols/anthropic/errors.h"
#include "server/protocols/anthropic/request.h"
#include "server/protocols/anthropic/writer.h"
#include "server/protocols/common/jobs.h"
#include "server/protocols/tokens.h"

namespace trivet {
namespace {

RouteAnswer post_anthropic_message(const RouteRequest& request) try {
  auto [chat, reasoning_budget] = read_anthropic_request(request.body());
  Job job = read_chat_jobs(request, std::move(chat)).take(0);
  job.reasoning_budget = reasoning_budget.value_or(job.reasoning_budget);
  auto writer = std::make_shared<AnthropicWriter>(request, job);
  request.submit(std::move(job), std::move(writer));
  return std::nullopt;
} catch (const PromptTooLong& error) {
  Failure failure = Failure::of_request(std::current_exception(), "messages");
  // Claude Code reads both numbers from these very words, to learn how much of its history must go.
  failure.message = fmt::format("prompt is too long: {} tokens > {} maximum; shorten it, or raise -c",
                                error.size(), error.limit());
  return request.refuse(failure);
}

RouteAnswer post_anthropic_token_count(const RouteRequest& request) {
  ChatRequest chat = read_anthropic_request(request.body()).chat;
  chat.max_prompt_tokens = max_counted_tokens(request.model);
  return json_response(
      {{"input_tokens", request.model.prepare_replies(std::move(chat), /*count=*/0).prompt.size()}});
}

}  // namespace

const Protocol& anthropic_protocol() {
  static constexpr std::array kRoutes{
      Route{"POST", "/messages", with_model<post_anthropic_message>, "messages", "messages"},
      Route{"POST", "/messages/count_tokens", with_model<post_anthropic_token_count>, "messages", "messages"},
  };
  static constexpr Protocol kProtocol{kRoutes, anthropic_error, "/messages"};
  return kProtocol;
}

}  // namespace trivet
