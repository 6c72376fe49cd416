#pragma once

#include "server/route.h"

namespace trivet {

/// POST /extract, which gives the page the text of an attached file.
const Protocol& extract_protocol();

}  // namespace trivet
