#include "chat/reply.h"

namespace trivet {

void Reply::add(const ReplyEvent& event) {
  switch (event.kind) {
    case ReplyEvent::Kind::Reasoning:
      reasoning += event.text;
      break;
    case ReplyEvent::Kind::Answer:
      answer += event.text;
      break;
    case ReplyEvent::Kind::CallStart:
      calls.push_back({event.text, ""});
      break;
    case ReplyEvent::Kind::CallArguments:
      calls.back().arguments += event.text;
      break;
    case ReplyEvent::Kind::CallEnd:
      break;
    case ReplyEvent::Kind::CallAbandoned:
      calls.pop_back();
      answer += event.text;
      break;
  }
}

}  // namespace trivet
