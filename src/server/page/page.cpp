#include "server/page/page.h"

#include <array>

namespace trivet {
namespace {

struct PageFile {
  std::string_view name;
  std::string_view text;
};

constexpr std::array kPageFiles{
#include <page_files.inc>
};

std::string content_type_of(std::string_view name) {
  if (name.ends_with(".svg")) return "image/svg+xml";
  const char* const type = name.ends_with(".html") ? "html" : name.ends_with(".css") ? "css" : "javascript";
  return std::string("text/") + type + "; charset=utf-8";
}

}  // namespace

std::optional<HttpResponse> page_response(std::string_view path) {
  for (const auto& [name, text] : kPageFiles) {
    if (name != (path == "/" ? "/index.html" : path)) continue;
    // The browser itself then refuses any outside request, and any script that a reply might smuggle in.
    return HttpResponse{
        200,
        content_type_of(name),
        std::string(text),
        {{"Content-Security-Policy", "default-src 'self'; base-uri 'none'; frame-ancestors 'none'"},
         {"X-Content-Type-Options", "nosniff"},
         {"Cache-Control", "no-cache"}}};
  }
  return std::nullopt;
}

}  // namespace trivet
