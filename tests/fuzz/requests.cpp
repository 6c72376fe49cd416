#include <nlohmann/json.hpp>

#include "fuzz/support.h"
#include "fuzz/targets.h"
#include "fuzz/toy_family.h"
#include "server/protocols/openai/chat_request.h"
#include "text/json/client_json.h"
#include "text/strings/utf8.h"

namespace trivet::fuzz {

void request(std::string_view input) {
  const ToyFamily& toy = ToyFamily::take(input);
  const std::string sanitized = sanitize_json_text(input);
  require(valid_utf8_prefix(sanitized) == sanitized.size(), "a sanitized body is UTF-8");
  require(*parse_client_json(input) == Json::parse(sanitized), "a body is read as the library reads it");

  const SharedJson body = parse_client_json(input, "messages");
  const Budget budget = small_budget();
  toy.format.prepare(read_openai_chat(Fields(*body, "")));
}

}  // namespace trivet::fuzz
