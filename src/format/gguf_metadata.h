#pragma once

#include <cstdint>

#include "format/header_reader.h"
#include "format/metadata.h"

namespace trivet {

/// Reads `count` of GGUF's keys with their values.
Metadata read_gguf_metadata(HeaderReader& reader, uint64_t count);

}  // namespace trivet
