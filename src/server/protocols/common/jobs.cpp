#include "server/protocols/common/jobs.h"

#include <utility>

#include "server/protocols/common/generation_fields.h"

namespace trivet {

std::optional<std::string> read_cache_scope(const ServerRequest& request) {
  const Fields body = request.body();
  // `cache_salt` is vLLM's field, and `cache_prompt` llama-server's.
  const std::string salt = body.text("cache_salt", "");
  return body.flag("cache_prompt", true) ? std::optional(request.cache_scope(salt)) : std::nullopt;
}

Job read_job(const RouteRequest& request) {
  Job job = request.model.new_job();
  read_generation_fields(request.body(), job);
  job.cache_scope = read_cache_scope(request);
  return job;
}

JobGroup read_chat_jobs(const RouteRequest& request, ChatRequest chat, size_t replies) {
  Job settings = read_job(request);
  if (settings.reasoning_budget == 0) chat.reasoning_effort = "none";
  PreparedReplies prepared = request.model.prepare_replies(std::move(chat), replies);
  if (settings.ignores_end && prepared.replies.front().filter != nullptr)
    request.body().refuse("ignore_eos", "cannot be set for a reply in a fixed format");
  return {std::move(settings),
          {std::move(prepared.prompt)},
          std::move(prepared.replies),
          std::move(prepared.tiles)};
}

JobGroup read_text_jobs(const RouteRequest& request, std::vector<std::vector<Token>> prompts) {
  JobGroup group{read_job(request), std::move(prompts)};
  group.replies.resize(group.prompts.size() * read_reply_count(request.body(), group.prompts.size()));
  for (PreparedReply& reply : group.replies) reply.reader = plain_reader(request.model.tokenizer());
  return group;
}

}  // namespace trivet
