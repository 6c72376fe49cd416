#include "files/json/limits.h"

#include <vector>

#include "base/fail.h"

namespace trivet {

void check_json_limits(std::string_view text, std::string_view what, const JsonLimits& limits) {
  std::vector<int64_t> keys{0};
  int64_t values = 0;
  bool is_in_string = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '"') is_in_string = !is_in_string;
    if (is_in_string) {
      if (c == '\\') ++i;
      continue;
    }
    const bool opens = c == '{' || c == '[';
    if (opens) {
      if (std::ssize(keys) > limits.nesting) fail("{} is nested deeper than {} levels", what, limits.nesting);
      keys.push_back(0);
    } else if ((c == '}' || c == ']') && keys.size() > 1) {
      keys.pop_back();
    } else if (c == ':' && ++keys.back() > limits.keys) {
      fail("an object in {} has more than {} keys", what, limits.keys);
    }
    if ((opens || c == ',') && ++values > limits.values)
      fail("{} has more than {} values", what, limits.values);
  }
}

}  // namespace trivet
