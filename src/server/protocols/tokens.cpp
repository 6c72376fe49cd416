#include "server/protocols/tokens.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "server/protocols/common/prompt_fields.h"
#include "server/protocols/openai/errors.h"

namespace trivet {
namespace {

constexpr size_t kMaxDetokenizedBytes = size_t{8} << 20;

RouteAnswer post_tokenize(const RouteRequest& request) {
  const size_t limit = max_counted_tokens(request.model);
  const Fields body = request.body();
  if (body.flag("with_pieces", false)) body.refuse("with_pieces", "is not supported");
  const EncodeOptions how{body.flag("add_special", false), body.flag("parse_special", true)};
  const auto tokens = request.model.tokenizer().encode_within(limit, body.text("content"), how);
  if (!tokens) body.refuse("content", fmt::format("has more than {} tokens; send it in parts", limit));
  return HttpResponse{200, "application/json", fmt::format(R"({{"tokens":[{}]}})", fmt::join(*tokens, ","))};
}

RouteAnswer post_detokenize(const RouteRequest& request) {
  const Tokenizer& tokenizer = request.model.tokenizer();
  const Fields body = request.body();
  std::vector<Token> tokens;
  for (const Json& id : body.list("tokens")) tokens.push_back(read_token_id(body, "tokens", id, tokenizer));
  size_t bytes = 0;
  for (const Token token : tokens)
    bytes += tokenizer.piece(token).size() + tokenizer.control_spelling(token).size();
  if (bytes > kMaxDetokenizedBytes)
    body.refuse("tokens",
                fmt::format("make more than {} MiB of text; send them in parts", kMaxDetokenizedBytes >> 20));
  return json_response({{"content", tokenizer.decode(tokens, {.spell_special = true})}});
}

}  // namespace

const Protocol& tokens_protocol() {
  static constexpr std::array kRoutes{Route{"POST", "/tokenize", with_model<post_tokenize>},
                                      Route{"POST", "/detokenize", with_model<post_detokenize>}};
  static constexpr Protocol kProtocol{kRoutes, openai_error};
  return kProtocol;
}

size_t max_counted_tokens(const ServedModel& model) { return std::max(size_t{1} << 20, model.context()); }

}  // namespace trivet
