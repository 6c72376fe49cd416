#include "server/page/extract.h"

#include <array>
#include <nlohmann/json.hpp>
#include <string>

#include "base/fail.h"
#include "base/text_file.h"
#include "server/protocols/openai/errors.h"
#include "text/documents/pdf.h"

namespace trivet {
namespace {

RouteAnswer post_extract(const ServerRequest& request) {
  const std::string name = "the file";
  const std::string& bytes = request.http.body;
  const auto [text, warning] = is_pdf(bytes) ? pdf_text(bytes, name) : PdfText{decode_text(bytes, name)};
  if (text.find('\0') != std::string::npos) fail("{} is binary; attach text or a PDF", name);
  if (text.find_first_not_of(" \t\r\n") == std::string::npos) fail("{} is empty", name);
  return json_response({{"text", text}, {"warning", warning}});
}

}  // namespace

const Protocol& extract_protocol() {
  static constexpr std::array kRoutes{Route{"POST", "/extract", post_extract}};
  static constexpr Protocol kProtocol{kRoutes, openai_error};
  return kProtocol;
}

}  // namespace trivet
