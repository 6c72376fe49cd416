#include <algorithm>

#include "fixtures/toy_vocabulary.h"
#include "fuzz/support.h"
#include "fuzz/targets.h"
#include "fuzz/toy_family.h"
#include "server/protocols/openai/chat_request.h"

namespace trivet::fuzz {
namespace {

constexpr int kMaxStrayTokens = 8;

/// Follows `wanted`, and where the grammar forbids a token takes one that it allows.
std::vector<Token> walk(TokenFilter& filter, const Tokenizer& tokenizer, std::span<const Token> wanted) {
  std::vector<Token> tokens;
  int strays = 0;
  for (Token token : wanted) {
    if (!filter.allows(token)) {
      const std::vector<Token> allowed = filter.allowed();
      require(std::ranges::count(allowed, token) == 0, "no forbidden token is listed");
      if (allowed.empty() || ++strays > kMaxStrayTokens) break;
      token = allowed[token % allowed.size()];
      require(filter.allows(token), "a listed token is allowed");
    }
    if (tokenizer.ends_reply(token)) break;
    filter.accept(token);
    tokens.push_back(token);
  }
  return tokens;
}

}  // namespace

void schema(std::string_view input) {
  const ToyFamily& toy = ToyFamily::take(input);
  Json request = parse_json(take_section(input));
  if (request.is_object() && !request.contains("messages"))
    request["messages"] = Json::array({{{"role", "user"}}});
  const Budget budget = small_budget();
  const PreparedChat chat = toy.format.prepare(read_openai_chat(Fields(request, "")));
  if (!chat.filter) return;
  const std::vector<Token> tokens =
      walk(*chat.filter, toy.tokenizer, toy.tokenizer.encode(input, {.add_bos = false}));
  const Reply reply = read_whole_reply(*chat.reader, tokens);
  if (chat.filter->allows(kToyEos) && !request.contains("tools"))
    require(Json::accept(reply.answer), "a whole answer under a schema is JSON");
}

}  // namespace trivet::fuzz
