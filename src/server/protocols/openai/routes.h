// The routes of OpenAI's API.
#pragma once

#include "server/route.h"

namespace trivet {

RouteAnswer post_openai_chat(const RouteRequest& request);
RouteAnswer post_openai_text(const RouteRequest& request);
RouteAnswer get_openai_models(const RouteRequest& request);
RouteAnswer get_openai_model(const RouteRequest& request);

}  // namespace trivet
