#include "server/protocols/rerank.h"

#include <algorithm>
#include <array>
#include <climits>
#include <functional>
#include <nlohmann/json.hpp>
#include <numeric>

#include "server/protocols/common/embedding_fields.h"
#include "server/protocols/common/embedding_jobs.h"
#include "server/protocols/openai/errors.h"

namespace trivet {
namespace {

/// The best `count` documents, the best first, and the earlier one first among equals.
Json ranked_results(const Fields& body, const std::vector<PooledRow>& rows, size_t count,
                    bool has_documents) {
  std::vector<size_t> order(rows.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](size_t index) { return relevance_score(rows[index]); });
  order.resize(std::min(order.size(), count));
  Json results = Json::array();
  for (const size_t index : order) {
    results.push_back({{"index", index}, {"relevance_score", relevance_score(rows[index])}});
    if (has_documents) results.back()["document"] = {{"text", document_text(body, index)}};
  }
  return results;
}

RouteAnswer post_rerank(const RouteRequest& request) {
  Embedder& reranker = request.model.embedder(Pooling::Task::Rerank);
  const Fields body = request.body();
  const size_t count = body.integer("top_n", 1, INT_MAX).value_or(INT_MAX);
  const bool has_documents = body.flag("return_documents", false);
  const auto write = [count, has_documents](const RouteRequest& same, const PooledTexts& result) {
    return json_text({{"object", "list"},
                      {"model", same.model.name()},
                      {"results", ranked_results(same.body(), result.rows, count, has_documents)},
                      {"usage", {{"prompt_tokens", result.tokens}, {"total_tokens", result.tokens}}}});
  };
  return submit_texts(request, reranker, read_rerank_pairs(body, reranker.format()), write);
}

}  // namespace

const Protocol& rerank_protocol() {
  static constexpr std::array kRoutes{Route{"POST", "/rerank", with_model<post_rerank>},
                                      Route{"POST", "/reranking", with_model<post_rerank>},
                                      Route{"POST", "/v2/rerank", with_model<post_rerank>}};
  static constexpr Protocol kProtocol{kRoutes, openai_error};
  return kProtocol;
}

}  // namespace trivet
