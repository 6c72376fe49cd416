// Parses a request's body, which may be large and is often slightly malformed.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "text/json/json.h"

namespace trivet {

/// A Json that is freed without allocating. A plain Json's destructor allocates, and so terminates the
/// program if memory is short.
using SharedJson = std::shared_ptr<const Json>;

SharedJson share_json(Json value);

/// Replaces bytes that are not UTF-8, and escapes of lone surrogates, by U+FFFD. Clients write both when they
/// cut a text in the middle of a character.
std::string sanitize_json_text(std::string_view text);

/// Sanitizes the text and parses it. Throws as `parse_json` does, and also if it has too many values. Below
/// the outermost object's member `verbatim_key`, numbers other than 64-bit integers keep their spelling, and
/// can only be printed, by `verbatim_json_text`.
SharedJson parse_client_json(std::string_view text, std::string_view verbatim_key = "");

/// Serializes with the spacing of Python's json.dumps, and with verbatim numbers as they were written.
std::string verbatim_json_text(const Json& value);

}  // namespace trivet
