#pragma once

#include <string_view>

#include "files/metadata.h"

namespace trivet {

/// Whether the key `architecture`.`key`, which the architecture did not read, is known to change no logit
/// with the value that it has in `metadata`.
bool is_harmless_key(const Metadata& metadata, std::string_view architecture, std::string_view key);

}  // namespace trivet
