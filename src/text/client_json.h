// A request's body, which may be large and is often slightly broken.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "text/json.h"

namespace trivet {

/// It is freed without allocating. A plain Json is not, and ends the program if memory is short then.
using SharedJson = std::shared_ptr<const Json>;

SharedJson share_json(Json value);

/// Replaces bytes that are not UTF-8, and escapes of lone surrogates, by U+FFFD. Clients write both when they
/// cut a text in the middle of a character.
std::string mend_json_text(std::string_view text);

/// Mends the text and parses it. Throws as `parse_json` does, and also if it has too many values. Below the
/// outermost object's member `verbatim_key`, numbers other than 64-bit integers keep their spelling, and can
/// only be printed, by `verbatim_json_text`.
SharedJson parse_client_json(std::string_view text, std::string_view verbatim_key = "");

/// As Python's json.dumps spaces it.
std::string verbatim_json_text(const Json& value);

}  // namespace trivet
