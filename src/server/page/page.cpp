#include "server/page/page.h"

#include <string>

#include "server/page/embedded_files.h"

namespace trivet {
namespace {

/// The browser itself then refuses any outside request, and any script or style that a reply might smuggle
/// in.
constexpr const char* kContentSecurityPolicy =
    "default-src 'none'; script-src 'self'; style-src 'self'; font-src 'self'; img-src 'self' data:; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

std::string content_type_of(std::string_view name) {
  if (name.ends_with(".svg")) return "image/svg+xml";
  if (name.ends_with(".woff2")) return "font/woff2";
  const char* const type = name.ends_with(".html") ? "html" : name.ends_with(".css") ? "css" : "javascript";
  return std::string("text/") + type + "; charset=utf-8";
}

}  // namespace

std::optional<HttpResponse> page_response(std::string_view path) {
  for (const EmbeddedFile& file : embedded_page_files()) {
    if (file.path != (path == "/" ? "/index.html" : path)) continue;
    return HttpResponse{200,
                        content_type_of(file.path),
                        std::string(file.bytes),
                        {{"Content-Security-Policy", kContentSecurityPolicy},
                         // A browser would otherwise look up the host of each link in a reply.
                         {"X-DNS-Prefetch-Control", "off"},
                         {"X-Content-Type-Options", "nosniff"},
                         {"Cache-Control", "no-cache"}}};
  }
  return std::nullopt;
}

}  // namespace trivet
