#include "server/protocols/common/embedding_jobs.h"

#include <array>
#include <charconv>
#include <memory>
#include <utility>

#include "base/stopwatch.h"
#include "server/protocols/common/embedding_fields.h"
#include "server/request_log.h"

namespace trivet {
RouteAnswer submit_texts(const RouteRequest& request, Embedder& embedder, std::vector<EncodedText> texts,
                         PooledWriter writer) {
  const auto result = std::make_shared<PooledTexts>();
  for (const EncodedText& text : texts) result->tokens += text.tokens.size();
  const auto answer = [request, result, write = std::move(writer)](const std::exception_ptr& failure) {
    request.exchange->log().add_job({.stop = StopReason::EndOfReply,
                                     .failure = failure,
                                     .prompt_tokens = static_cast<int>(result->tokens),
                                     .prompt_seconds = result->seconds});
    request.answer_by([&] {
      return failure ? request.refuse(Failure::of_reply(failure))
                     : HttpResponse{200, "application/json", write(request, *result)};
    });
  };
  const std::shared_ptr<Exchange> exchange = request.exchange;
  embedder.submit({.texts = std::move(texts),
                   .is_cancelled = [exchange] { return exchange->is_abandoned(); },
                   .on_end =
                       [exchange, result, answer, stopwatch = Stopwatch()](
                           std::vector<PooledRow> rows, const std::exception_ptr& failure) mutable {
                         result->rows = std::move(rows);
                         result->seconds = stopwatch.lap();
                         exchange->run_on_worker([answer, failure] { answer(failure); });
                       }});
  return std::nullopt;
}

RouteAnswer submit_for_vectors(const RouteRequest& request, std::string_view key, PooledWriter writer) {
  Embedder& embedder = request.model.embedder(Pooling::Task::Embed);
  const size_t dimensions = read_dimensions(request.body(), embedder.width());
  return submit_texts(request, embedder,
                      read_embedding_texts(request.body(), key, embedder.format(), embedder.width()),
                      [dimensions, write = std::move(writer)](const RouteRequest& same, PooledTexts& result) {
                        for (PooledRow& row : result.rows) make_unit_vector(row, dimensions);
                        return write(same, result);
                      });
}

void append_json_vector(const PooledRow& vector, std::string& json) {
  std::array<char, 32> digits{};
  json += '[';
  for (const float value : vector) {
    json.append(digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr);
    json += ',';
  }
  json.back() = ']';
}

}  // namespace trivet
