#include "text/documents/pdf.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>

#include "base/fail.h"
#include "base/log.h"
#include "base/os/child_process.h"
#include "text/strings/utf8_stream.h"

namespace trivet {
namespace {

constexpr std::chrono::seconds kMaxPdfTime{30};
constexpr ChildLimits kPdfLimits{
    .time = kMaxPdfTime, .memory_bytes = size_t{1} << 30, .output_bytes = size_t{16} << 20};

void check_pdftotext_result(const ChildResult& result, const std::string& name) {
  using enum ChildResult::End;
  if (result.end == NotInstalled)
    fail("{} is a PDF, and reading one needs poppler's pdftotext; install the package poppler-utils", name);
  if (result.end == TookTooLong)
    fail("{} was not read within {} seconds; split it into smaller PDFs", name, kMaxPdfTime.count());
  if (result.end == WroteTooMuch)
    fail("{} has more than {} of text; split it into smaller PDFs", name,
         format_bytes(kPdfLimits.output_bytes));
  if (result.end == Crashed) {
    fail("pdftotext was stopped while it read {}, which may be damaged or need more than {} of memory", name,
         format_bytes(kPdfLimits.memory_bytes));
  }
  if (result.status == 0) return;
  constexpr int kCopyingForbidden = 3;
  if (result.status == kCopyingForbidden || result.errors.find("Incorrect password") != std::string::npos)
    fail("{} is encrypted; open it with its password, and save a copy without one", name);
  fail("{} is a damaged or incomplete PDF; save or download it again", name);
}

}  // namespace

bool is_pdf(std::string_view bytes) {
  // Web servers' scripts often send a blank line or a byte order mark first, and viewers accept that.
  const size_t start = bytes.find_first_not_of(" \t\r\n\xEF\xBB\xBF");
  return start != std::string_view::npos && bytes.substr(start).starts_with("%PDF-");
}

PdfText pdf_text(std::string_view bytes, const std::string& name) {
  const ChildResult result = run_child({"pdftotext", "-enc", "UTF-8", "-", "-"}, bytes, kPdfLimits);
  check_pdftotext_result(result, name);

  const std::string output = Utf8Stream().push(result.output);
  PdfText pdf;
  int pages = 0;
  int empty_pages = 0;
  // A form feed ends each page.
  for (std::string_view rest = output; !rest.empty(); ++pages) {
    const std::string_view page = rest.substr(0, rest.find('\f'));
    rest.remove_prefix(std::min(page.size() + 1, rest.size()));
    const size_t size = page.find_last_not_of(" \t\r\n") + 1;
    if (size == 0) ++empty_pages;
    if (size > 0) pdf.text.append(pdf.text.empty() ? "" : "\n\n").append(page.substr(0, size));
  }
  const bool has_faults = result.errors.find("Syntax Error") != std::string::npos;
  if (pdf.text.empty() && has_faults) fail("{} is a damaged PDF, in which no text was found", name);
  if (pdf.text.empty())
    fail("{} has no text, so it is probably a scan; add the text with an OCR program such as ocrmypdf", name);
  if (has_faults) {
    pdf.warning = fmt::format("{} is damaged in places, so some of its text may be missing", name);
  } else if (empty_pages > 0) {
    pdf.warning = fmt::format("{} has no text on {} of its {} pages; scans and pictures are not read", name,
                              empty_pages, pages);
  }
  return pdf;
}

}  // namespace trivet
