#include <nlohmann/json.hpp>

#include "fuzz/support.h"
#include "fuzz/targets.h"
#include "fuzz/toy_family.h"
#include "server/protocols/openai_chat_request.h"
#include "text/client_json.h"
#include "text/utf8.h"

namespace trivet::fuzz {

void request(std::string_view input) {
  const ToyFamily& toy = ToyFamily::take(input);
  const std::string mended = mend_json_text(input);
  require(valid_utf8_prefix(mended) == mended.size(), "a mended body is UTF-8");
  require(*parse_client_json(input) == Json::parse(mended), "a body is read as the library reads it");

  const SharedJson body = parse_client_json(input, "messages");
  const Budget budget = small_budget();
  toy.format.prepare(read_openai_chat(Fields(*body, "")));
}

}  // namespace trivet::fuzz
