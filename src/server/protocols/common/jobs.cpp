#include "server/protocols/common/jobs.h"

#include "server/protocols/common/generation_fields.h"

namespace trivet {

Job read_job(const Fields& body, const RouteRequest& request) {
  Job job = request.model.new_job();
  read_generation_fields(body, job);
  // `cache_salt` is vLLM's field, and `cache_prompt` llama-server's.
  job.cache_scope = request.cache_scope(body.text("cache_salt", ""));
  if (!body.flag("cache_prompt", true)) job.cache_scope.reset();
  return job;
}

}  // namespace trivet
