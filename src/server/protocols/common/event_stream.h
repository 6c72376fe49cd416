// Server-sent events, and the ids that replies carry.
#pragma once

#include <string>
#include <string_view>

#include "server/http/exchange.h"
#include "text/json/json.h"

namespace trivet {

/// Sends the headers. `ping` is repeated during silence; the default is a comment, which clients pass over.
void open_event_stream(Responder& responder, std::string ping = ": ping\n\n");

/// An event without a name. `data` is one line.
void send_event(Responder& responder, std::string_view data);
/// The bytes of an event that is named after its member "type".
std::string named_event(const Json& data);

/// Answers with the error. If the reply is a stream, and so has sent its headers, the error's body is its
/// last event.
void fail_reply(Responder& responder, bool streams, HttpResponse error);

/// 24 hexadecimal digits.
std::string random_id();

}  // namespace trivet
