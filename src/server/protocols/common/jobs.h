// Makes the jobs that a request's body asks for.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "server/protocols/common/job_group.h"
#include "server/route.h"

namespace trivet {

/// For Job::cache_scope: the client with its `cache_salt`, or nothing if `cache_prompt` is false.
std::optional<std::string> read_cache_scope(const ServerRequest& request);

/// A job with the server's defaults, the body's generation fields and the client's cache scope, and as yet no
/// prompt.
Job read_job(const RouteRequest& request);

/// So many replies to a chat.
JobGroup read_chat_jobs(const RouteRequest& request, ChatRequest chat, size_t replies = 1);
/// The body's `n` continuations of each prompt.
JobGroup read_text_jobs(const RouteRequest& request, std::vector<std::vector<Token>> prompts);

}  // namespace trivet
