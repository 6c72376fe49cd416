#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace trivet {

/// The names of the environment variables that start with `prefix`, in ascending order.
std::vector<std::string> environment_variable_names(std::string_view prefix);

}  // namespace trivet
