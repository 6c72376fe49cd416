// The routes of Ollama's API.
#pragma once

#include "server/route.h"

namespace trivet {

const Protocol& ollama_protocol();
HttpResponse ollama_error(const Failure& failure);

RouteAnswer post_ollama_chat(const ServerRequest& request);
RouteAnswer post_ollama_generate(const ServerRequest& request);
RouteAnswer post_ollama_embed(const ServerRequest& request);
RouteAnswer post_ollama_embeddings(const ServerRequest& request);
RouteAnswer get_ollama_tags(const ServerRequest& request);
RouteAnswer get_ollama_ps(const ServerRequest& request);
RouteAnswer post_ollama_show(const ServerRequest& request);
RouteAnswer post_ollama_pull(const ServerRequest& request);

}  // namespace trivet
