#include "server/protocols/openai/routes.h"

#include <array>

#include "server/protocols/openai/errors.h"

namespace trivet {

const Protocol& openai_protocol() {
  static constexpr std::array kRoutes{
      Route{"POST", "/chat/completions", with_model<post_openai_chat>, "messages", "messages"},
      Route{"POST", "/completions", with_model<post_openai_text>, "prompt"},
      Route{"POST", "/responses", with_model<post_openai_response>, "input"},
      Route{"POST", "/embeddings", with_model<post_openai_embeddings>},
      Route{"GET", "/models", get_openai_models},
      Route{"GET", "/models/", get_openai_model},
  };
  static constexpr Protocol kProtocol{kRoutes, openai_error};
  return kProtocol;
}

}  // namespace trivet
