#pragma once

#include <span>
#include <string>
#include <string_view>

namespace trivet {

/// "; did you mean X?" for the known word that `typed` most resembles, or empty if it resembles none. Dashes
/// at the start and the case of letters do not count.
std::string suggest_spelling(std::string_view typed, std::span<const std::string> known);

}  // namespace trivet
