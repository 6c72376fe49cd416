#pragma once

#include <cstdint>

#include "files/metadata.h"
#include "files/reading/header_reader.h"

namespace trivet {

/// Reads `count` key-value pairs of a GGUF header.
Metadata read_gguf_metadata(HeaderReader& reader, uint64_t count);

}  // namespace trivet
