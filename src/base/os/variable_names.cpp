#include "base/os/variable_names.h"

#include <unistd.h>

#include <algorithm>

namespace trivet {

std::vector<std::string> environment_variable_names(std::string_view prefix) {
  std::vector<std::string> names;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view assignment = *entry;
    if (assignment.starts_with(prefix)) names.emplace_back(assignment.substr(0, assignment.find('=')));
  }
  std::ranges::sort(names);
  return names;
}

}  // namespace trivet
