// /v1/rerank, in the form that Cohere, Jina and llama-server share.
#pragma once

#include "server/route.h"

namespace trivet {

const Protocol& rerank_protocol();

}  // namespace trivet
