#include "server/protocols/tokens.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "server/protocols/openai/errors.h"

namespace trivet {
namespace {

constexpr size_t kMaxDetokenizedBytes = size_t{8} << 20;

RouteAnswer post_tokenize(const RouteRequest& request) {
  // More than the context, since clients count the tokens of a document in order to cut it up.
  const size_t limit = std::max(size_t{1} << 20, request.model.context());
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
  const std::vector<Token> tokens = read_token_ids(body, "tokens", body.list("tokens"), tokenizer);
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

std::vector<Token> read_token_ids(const Fields& body, std::string_view key, const Json& list,
                                  const Tokenizer& tokenizer) {
  std::vector<Token> tokens;
  for (const Json& token : list) {
    if (!token.is_number_unsigned() || token.get<uint64_t>() >= static_cast<uint64_t>(tokenizer.size()))
      body.refuse(key, fmt::format("must be one list of token ids from 0 to {}", tokenizer.size() - 1));
    tokens.push_back(token);
  }
  return tokens;
}

}  // namespace trivet
