#include "server/protocols/common/prompt_fields.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "chat/prompt/prompt_limit.h"
#include "server/protocols/common/generation_fields.h"

namespace trivet {
namespace {

std::vector<Token> read_mixed_prompt(const Fields& body, const Json& parts, const Tokenizer& tokenizer,
                                     size_t limit) {
  std::vector<Token> tokens;
  for (const Json& part : parts) {
    if (part.is_string()) {
      append_to_prompt(tokenizer, part.get_ref<const std::string&>(), {.add_bos = tokens.empty()}, limit,
                       tokens);
    } else {
      tokens.push_back(read_token_id(body, "prompt", part, tokenizer));
    }
  }
  if (tokens.size() > limit) throw PromptTooLong(tokens.size(), limit);
  return tokens;
}

}  // namespace

std::vector<const Json*> prompt_entries(const Fields& body) {
  const Json& prompt = body.required("prompt");
  if (!prompt.is_array() || prompt.empty() || std::ranges::any_of(prompt, &Json::is_number)) return {&prompt};
  if (prompt.size() > kMaxReplies)
    body.refuse("prompt", fmt::format("holds more than {} prompts; send them in parts", kMaxReplies));
  std::vector<const Json*> entries;
  for (const Json& entry : prompt) entries.push_back(&entry);
  return entries;
}

std::vector<std::vector<Token>> read_prompts(const Fields& body, const Tokenizer& tokenizer, size_t limit) {
  std::vector<std::vector<Token>> prompts;
  const size_t most = std::max(kMaxRequestTokens, limit);
  for (size_t total = 0; const Json* entry : prompt_entries(body)) {
    if (!entry->is_string() && !entry->is_array())
      body.refuse("prompt", "must be a string, a list of token ids, or a list of either");
    prompts.push_back(entry->is_string()
                          ? encode_prompt(tokenizer, entry->get_ref<const std::string&>(), limit)
                          : read_mixed_prompt(body, *entry, tokenizer, limit));
    if (prompts.back().empty()) body.refuse("prompt", "is empty, and the model needs a token to start from");
    total += prompts.back().size();
    if (total > most)
      body.refuse("prompt", fmt::format("holds more than {} tokens in all; send the prompts in parts", most));
  }
  return prompts;
}

Token read_token_id(const Fields& body, std::string_view key, const Json& id, const Tokenizer& tokenizer) {
  if (!id.is_number_unsigned() || id.get<uint64_t>() >= static_cast<uint64_t>(tokenizer.size()))
    body.refuse(key, fmt::format("takes this model's token ids, from 0 to {}", tokenizer.size() - 1));
  return id;
}

}  // namespace trivet
