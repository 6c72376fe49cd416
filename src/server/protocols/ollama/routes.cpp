#include "server/protocols/ollama/routes.h"

#include <array>
#include <nlohmann/json.hpp>

namespace trivet {
namespace {

/// Clients compare this with Ollama's releases to learn what they may send, so it is not Trivet's version.
RouteAnswer get_ollama_version(const ServerRequest& /*request*/) {
  return json_response({{"version", "0.13.4"}, {"server", "trivet"}});
}

}  // namespace

const Protocol& ollama_protocol() {
  static constexpr std::array kRoutes{
      Route{"POST", "/api/chat", post_ollama_chat, "messages", "messages"},
      Route{"POST", "/api/generate", post_ollama_generate, "prompt"},
      Route{"POST", "/api/embed", post_ollama_embed},
      Route{"POST", "/api/embeddings", post_ollama_embeddings},
      Route{"GET", "/api/tags", get_ollama_tags},
      Route{"GET", "/api/ps", get_ollama_ps},
      Route{"POST", "/api/show", post_ollama_show},
      Route{"POST", "/api/pull", post_ollama_pull},
      Route{.method = "GET", .path = "/api/version", .answer = get_ollama_version, .is_quick = true},
  };
  static constexpr Protocol kProtocol{kRoutes, ollama_error, "/api/"};
  return kProtocol;
}

HttpResponse ollama_error(const Failure& failure) {
  return json_response({{"error", failure.message}}, failure.status);
}

}  // namespace trivet
