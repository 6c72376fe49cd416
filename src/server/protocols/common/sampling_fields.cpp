#include "server/protocols/common/sampling_fields.h"

#include <fmt/format.h>

#include <algorithm>
#include <climits>
#include <cmath>
#include <nlohmann/json.hpp>

#include "server/protocols/common/prompt_fields.h"
#include "server/protocols/common/unsupported.h"

namespace trivet {
namespace {

constexpr size_t kMaxBiasedTokens = 4096;

void read_setting(const Fields& request, const char* key, double least, double most, float& setting) {
  setting = static_cast<float>(request.number(key, least, most).value_or(setting));
}

void read_setting(const Fields& request, const char* key, int least, int& setting) {
  setting = static_cast<int>(request.integer(key, least, INT_MAX).value_or(setting));
}

/// `target` is a token's id, or a text whose tokens all get the bias. `false` bans them.
void add_logit_bias(const Fields& request, const Json& target, const Json& value, const Tokenizer& tokenizer,
                    std::vector<TokenBias>& biases) {
  if (value != Json(false) && (!value.is_number() || std::abs(value.get<double>()) > kMaxBias))
    request.refuse("logit_bias", "must give each token a number, or false to ban it");
  const std::optional<std::vector<Token>> tokens =
      target.is_string() ? tokenizer.encode_within(kMaxBiasedTokens, target.get_ref<const std::string&>(),
                                                   {.add_bos = false})
                         : std::vector{read_token_id(request, "logit_bias", target, tokenizer)};
  if (!tokens || biases.size() + tokens->size() > kMaxBiasedTokens)
    request.refuse("logit_bias", fmt::format("names more than {} tokens", kMaxBiasedTokens));
  for (const Token token : *tokens)
    biases.push_back({token, value.is_number() ? value.get<float>() : -INFINITY});
}

/// OpenAI's is an object whose keys are ids. llama-server also takes a list of pairs, and texts for ids.
std::vector<TokenBias> read_logit_bias(const Fields& request, const Tokenizer& tokenizer) {
  const Json& given = request.required("logit_bias");
  std::vector<TokenBias> biases;
  for (const auto& [key, value] : given.items()) {
    if (given.is_object()) {
      const Json id = try_to_parse_json(key);
      add_logit_bias(request, id.is_number_integer() ? id : Json(key), value, tokenizer, biases);
    } else if (value.is_array() && value.size() == 2) {
      add_logit_bias(request, value[0], value[1], tokenizer, biases);
    } else {
      request.refuse("logit_bias", R"(must be an object such as {"42": -100}, or a list of such pairs)");
    }
  }
  return biases;
}

void read_dry(const Fields& request, DrySettings& dry) {
  read_setting(request, "dry_multiplier", 0, 100, dry.multiplier);
  // Clients fill in the rest with anything while it is off.
  if (dry.multiplier == 0) return;
  read_setting(request, "dry_base", 1, 100, dry.base);
  read_setting(request, "dry_allowed_length", 0, dry.allowed_length);
  read_setting(request, "dry_penalty_last_n", -1, dry.window);
  const char* const key = "dry_sequence_breakers";
  const Json* given = request.find(key);
  if (given == nullptr) return;
  // SillyTavern keeps the list as JSON in a string.
  const Json breakers =
      given->is_string() ? try_to_parse_json(given->get_ref<const std::string&>()) : request.list(key);
  const auto is_breaker = [](const Json& breaker) {
    return breaker.is_string() && breaker.get_ref<const std::string&>().size() <= DrySettings::kMaxBreakers;
  };
  if (!breakers.is_array() || breakers.size() > DrySettings::kMaxBreakers ||
      !std::ranges::all_of(breakers, is_breaker)) {
    request.refuse(key, fmt::format("must be a list of up to {0} strings, each of at most {0} bytes",
                                    DrySettings::kMaxBreakers));
  }
  dry.breakers = breakers.get<std::vector<std::string>>();
}

}  // namespace

void read_sampling(const Fields& request, const Tokenizer& tokenizer, SamplerSettings& settings) {
  read_setting(request, "temperature", 0, 100, settings.temperature);
  read_setting(request, "top_k", -1, settings.top_k);
  read_setting(request, "top_p", 0, 1, settings.top_p);
  read_setting(request, "min_p", 0, 1, settings.min_p);
  read_setting(request, "presence_penalty", -100, 100, settings.presence_penalty);
  read_setting(request, "frequency_penalty", -100, 100, settings.frequency_penalty);
  read_setting(request, "repetition_penalty", 0.01, 100, settings.repeat_penalty);  // vLLM's name
  read_setting(request, "repeat_penalty", 0.01, 100, settings.repeat_penalty);
  read_setting(request, "repeat_last_n", -1, settings.penalty_window);
  settings.penalizes_reply = request.find("repeat_last_n") == nullptr;
  read_setting(request, "xtc_probability", 0, 1, settings.xtc_probability);
  read_setting(request, "xtc_threshold", 0, 1, settings.xtc_threshold);
  read_dry(request, settings.dry);
  if (asks_for_something(request, "logit_bias")) settings.logit_bias = read_logit_bias(request, tokenizer);
  if (const int64_t seed = request.integer("seed", INT64_MIN, INT64_MAX).value_or(-1); seed != -1)
    settings.seed = seed;
}

}  // namespace trivet
