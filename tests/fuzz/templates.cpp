#include "chat/dialect.h"
#include "chat/prompt/chat_template.h"
#include "fixtures/toy_vocabulary.h"
#include "fuzz/support.h"
#include "fuzz/targets.h"

namespace trivet::fuzz {

void jinja(std::string_view input) {
  constexpr std::string_view kMessages = R"([{"role": "system", "content": " Be brief.\n"},
      {"role": "user", "content": [{"type": "text", "text": "Straße <b> 你好"}]},
      {"role": "assistant", "content": null, "tool_calls": [{"name": "f", "arguments": {"n": -1.5, "on": true}}]}])";
  const Budget budget = small_budget();
  const ChatTemplate chat(take_section(input), {});
  static const Tokenizer kTokenizer(toy_byte_level("gpt-2"));
  const Dialect dialect(kTokenizer, chat);
  chat.render_json(kMessages, {.variables = std::string(input)});
}

}  // namespace trivet::fuzz
