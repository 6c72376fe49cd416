#include "server/protocols/common/event_stream.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <random>
#include <utility>

namespace trivet {

void open_event_stream(Responder& responder, std::string ping) {
  // The second header keeps a proxy from holding events back.
  responder.open_stream(
      {200, "text/event-stream", "", {{"Cache-Control", "no-cache"}, {"X-Accel-Buffering", "no"}}},
      std::move(ping));
}

void send_event(Responder& responder, std::string_view data) {
  responder.write(fmt::format("data: {}\n\n", data));
}

std::string named_event(const Json& data) {
  return fmt::format("event: {}\ndata: {}\n\n", data.at("type").get_ref<const std::string&>(),
                     json_text(data));
}

void fail_reply(Responder& responder, bool streams, HttpResponse error) {
  if (!streams) return responder.respond(std::move(error));
  send_event(responder, error.body);
  responder.close_stream();
}

std::string random_id() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}{:08x}", random(), random(), random());
}

}  // namespace trivet
