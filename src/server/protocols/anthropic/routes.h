#pragma once

#include "server/route.h"

namespace trivet {

/// Anthropic's Messages API.
const Protocol& anthropic_protocol();

}  // namespace trivet
