#include "server/http/exchange.h"

#include <algorithm>
#include <charconv>

namespace trivet {

std::string percent_decoded(std::string_view text) {
  std::string decoded;
  for (size_t i = 0; i < text.size(); ++i) {
    unsigned char byte = 0;
    const char* const digits = text.data() + i + 1;
    const bool is_escape = text[i] == '%' && i + 2 < text.size() &&
                           std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2;
    decoded += is_escape ? static_cast<char>(byte) : text[i];
    if (is_escape) i += 2;
  }
  return decoded;
}

std::string HttpRequest::parameter(std::string_view name) const {
  const std::string start = "&" + std::string(name) + "=";
  std::string pairs = "&" + query;
  std::ranges::replace(pairs, '+', ' ');
  const size_t found = pairs.find(start);
  if (found == std::string::npos) return "";
  const std::string_view rest = std::string_view{pairs}.substr(found + start.size());
  return percent_decoded(rest.substr(0, rest.find('&')));
}

}  // namespace trivet
