// /v1/embeddings.
#include <fmt/format.h>
#include <openssl/evp.h>

#include <nlohmann/json.hpp>

#include "base/arithmetic.h"
#include "server/protocols/common/embedding_jobs.h"
#include "server/protocols/openai/routes.h"

namespace trivet {
namespace {

/// Appends a JSON string with the bytes of the values, as little-endian f32.
void append_base64_vector(const PooledRow& vector, std::string& json) {
  const auto bytes = static_cast<int>(sizeof(float) * vector.size());
  const int digits = 4 * ceil_div(bytes, 3);
  json += '"';
  const size_t start = json.size();
  json.resize(start + digits + 1);
  EVP_EncodeBlock(reinterpret_cast<uint8_t*>(&json[start]), reinterpret_cast<const uint8_t*>(vector.data()),
                  bytes);
  json.back() = '"';  // In place of the zero that ends the digits.
}

}  // namespace

RouteAnswer post_openai_embeddings(const RouteRequest& request) {
  const std::string format = request.body().text("encoding_format", "float");
  if (format != "float" && format != "base64")
    request.body().refuse("encoding_format", "must be 'float' or 'base64'");
  const auto append_vector = format == "float" ? append_json_vector : append_base64_vector;
  return submit_for_vectors(
      request, "input", [append_vector](const RouteRequest& same, const PooledTexts& result) {
        std::string json = fmt::format(
            R"({{"object":"list","model":{0},"usage":{{"prompt_tokens":{1},"total_tokens":{1}}},"data":[)",
            json_text(same.model.name()), result.tokens);
        for (size_t index = 0; index < result.rows.size(); ++index) {
          json +=
              fmt::format(R"({}{{"object":"embedding","index":{},"embedding":)", index > 0 ? "," : "", index);
          append_vector(result.rows[index], json);
          json += '}';
        }
        json += "]}";
        return json;
      });
}

}  // namespace trivet
