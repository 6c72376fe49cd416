// Lets the program link until the chat template has its own file.
#include "base/fail.h"
#include "text/chat_template.h"

#ifdef TRIVET_PENDING_chat_template
namespace trivet {
std::optional<ChatTemplate> ChatTemplate::of(const Metadata&) { fail("chat templates are not built yet"); }
std::vector<Token> ChatTemplate::encode(const Tokenizer&, std::span<const ChatMessage>, const ChatOptions&) const { return {}; }
}  // namespace trivet
#endif
