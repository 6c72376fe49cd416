#pragma once

#include <string>
#include <string_view>

namespace trivet {

struct PdfText {
  /// Valid UTF-8 with Unix line ends, and an empty line between pages.
  std::string text;
  /// Says why some of the text may be missing. Usually empty.
  std::string warning;
};

/// Whether the bytes start as a PDF file does.
bool is_pdf(std::string_view bytes);

/// The text of a PDF, by poppler's `pdftotext`. That runs as a child process, so a hostile file can take 30
/// seconds and 1 GiB of its memory, and no more. Any thread may call it.
///
/// Throws an Error with the file's `name` and the cause: poppler is not installed, or the file is encrypted,
/// damaged, a scan with no text, or past a limit.
PdfText pdf_text(std::string_view bytes, const std::string& name);

}  // namespace trivet
