#include <utility>

#include "server/protocols/common/jobs.h"
#include "server/protocols/openai/responses/request.h"
#include "server/protocols/openai/responses/writer.h"
#include "server/protocols/openai/routes.h"

namespace trivet {

RouteAnswer post_openai_response(const RouteRequest& request) {
  auto [chat, tools, wants_summary] = read_response_request(request.body());
  Job job = read_chat_jobs(request, std::move(chat)).take(0);
  auto writer = std::make_shared<ResponseWriter>(request, job, std::move(tools), wants_summary);
  request.submit(std::move(job), std::move(writer));
  return std::nullopt;
}

}  // namespace trivet
