// The routes of OpenAI's API.
#pragma once

#include "server/route.h"

namespace trivet {

const Protocol& openai_protocol();

RouteAnswer post_openai_chat(const RouteRequest& request);
RouteAnswer post_openai_text(const RouteRequest& request);
RouteAnswer post_openai_response(const RouteRequest& request);
RouteAnswer post_openai_embeddings(const RouteRequest& request);
RouteAnswer get_openai_models(const ServerRequest& request);
RouteAnswer get_openai_model(const ServerRequest& request);

}  // namespace trivet
