#pragma once

#include <string>
#include <string_view>

namespace trivet {

/// The arguments of a call in the history as a JSON object, which is what templates take. An empty text is an
/// empty object, and an object that was encoded twice is decoded. Anything else, such as an object that was
/// cut off, is kept whole as the member "arguments".
std::string arguments_object(std::string_view arguments);

}  // namespace trivet
