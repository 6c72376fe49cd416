// How Ollama's API writes streams and times.
#pragma once

#include <chrono>
#include <string>

#include "server/http/exchange.h"
#include "text/json/json.h"

namespace trivet {

/// Sends the headers of a stream that has one JSON object on each line.
void open_line_stream(Responder& responder);
/// Prints as `verbatim_json_text` does.
void send_line(Responder& responder, const Json& object);

/// Such as "2026-01-31T12:00:00Z".
std::string rfc3339_time(std::chrono::system_clock::time_point time);

}  // namespace trivet
