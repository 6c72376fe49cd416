// /api/embed, and the earlier /api/embeddings for one text.
#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "server/protocols/common/embedding_jobs.h"
#include "server/protocols/common/unsupported.h"
#include "server/protocols/ollama/request.h"
#include "server/protocols/ollama/routes.h"

namespace trivet {
namespace {

std::string write_ollama_vectors(const RouteRequest& request, const PooledTexts& result) {
  const std::chrono::nanoseconds duration = std::chrono::steady_clock::now() - request.http.arrived;
  std::string json = fmt::format(R"({{"model":{},"total_duration":{},"prompt_eval_count":{},"embeddings":[)",
                                 json_text(request.model.name()), duration.count(), result.tokens);
  for (const PooledRow& row : result.rows) {
    if (&row != &result.rows.front()) json += ',';
    append_json_vector(row, json);
  }
  json += "]}";
  return json;
}

RouteAnswer answer_ollama_embed(const RouteRequest& request) {
  const Fields body = request.body();
  if (asks_for_something(body, "prompt"))
    body.refuse("prompt", "belongs to /api/embeddings; send an 'input'");
  // A request without texts only loads the model.
  if (!asks_for_something(body, "input"))
    return HttpResponse{200, "application/json", write_ollama_vectors(request, {})};
  return submit_for_vectors(request, "input", write_ollama_vectors);
}

RouteAnswer answer_ollama_embeddings(const RouteRequest& request) {
  if (!request.body().required("prompt").is_string())
    request.body().refuse("prompt", "must be a string; send a list to /api/embed");
  return submit_for_vectors(request, "prompt",
                            [](const RouteRequest& /*request*/, const PooledTexts& result) {
                              std::string json = R"({"embedding":)";
                              append_json_vector(result.rows.front(), json);
                              return json + '}';
                            });
}

}  // namespace

RouteAnswer post_ollama_embed(const ServerRequest& request) {
  return request.with_model(answer_ollama_embed, read_keep_alive(request.body()));
}

RouteAnswer post_ollama_embeddings(const ServerRequest& request) {
  return request.with_model(answer_ollama_embeddings, read_keep_alive(request.body()));
}

}  // namespace trivet
