#pragma once

#include <string_view>
#include <vector>

namespace trivet {

struct EmbeddedFile {
  /// Its path in a URL, such as "/chat.js".
  std::string_view path;
  std::string_view bytes;
};

/// The files that files.cmake has built into the program. With TRIVET_PAGE off there are none.
const std::vector<EmbeddedFile>& embedded_page_files();

}  // namespace trivet
