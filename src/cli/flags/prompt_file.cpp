#include "cli/flags/prompt_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <optional>
#include <string_view>
#include <utility>

#include "base/fail.h"
#include "base/log.h"
#include "base/os/environment.h"
#include "base/os/input_stream.h"
#include "base/os/terminal.h"
#include "base/text_file.h"
#include "cli/terminal/line_editor.h"
#include "text/documents/pdf.h"

namespace trivet {
namespace {

constexpr const char* kStandardInput = "standard input";
/// After this long, a note tells the user what the program is waiting for.
constexpr std::chrono::seconds kWaitNotice{2};

/// Only then are carriage returns removed. In a file with mixed line ends, they may be intended.
bool ends_all_lines_in_crlf(std::string_view text) {
  for (size_t at = text.find_first_of("\r\n"); at != std::string_view::npos;
       at = text.find_first_of("\r\n", at + 2)) {
    if (text.substr(at, 2) != "\r\n") return false;
  }
  return true;
}

/// `advice` ends the note that a slow input causes.
std::string read_text(const InputStream& input, const std::string& name, size_t most_bytes,
                      std::string_view advice) {
  std::string bytes;
  bool has_noted = false;
  const auto deadline = std::chrono::steady_clock::now() + kWaitNotice;
  do {
    if (bytes.size() > most_bytes) fail("{} is longer than the limit of {}", name, format_bytes(most_bytes));
    if (!has_noted && (std::chrono::steady_clock::now() > deadline || !input.wait(kWaitNotice))) {
      log_info(fmt::format("note: waiting for {} to end{}", name, advice));
      has_noted = true;
    }
  } while (input.read_into(bytes));

  if (is_pdf(bytes)) {
    const PdfText pdf = pdf_text(bytes, name);
    if (!pdf.warning.empty()) log_warning(pdf.warning);
    return pdf.text;
  }
  std::string text = decode_text(std::move(bytes), name);
  if (ends_all_lines_in_crlf(text)) std::erase(text, '\r');
  if (text.find('\n') == std::string::npos) std::ranges::replace(text, '\r', '\n');
  if (text.find('\r') != std::string::npos)
    log_warning(fmt::format("{} mixes several kinds of line ends; they are kept", name));
  if (text.find('\0') != std::string::npos)
    log_warning(fmt::format("{} has NUL characters; if it is UTF-16, save it as UTF-8", name));
  return text;
}

/// Reads through the line editor, since a terminal in canonical mode truncates long lines.
std::string read_typed_text() {
  LineEditor editor;
  log_info("Type or paste the text, and end it with Ctrl-D on an empty line.");
  std::string text;
  while (const std::optional<UserMessage> line = editor.read_message()) text += line->text + "\n";
  if (editor.was_interrupted()) fail("interrupted");
  return text;
}

std::string without_last_line_break(std::string text) {
  if (text.ends_with('\n')) text.pop_back();
  return text;
}

}  // namespace

std::string read_whole_prompt_file(const std::string& path, size_t most_bytes) {
  if (path == "-" && is_terminal(stdin)) return read_typed_text();
  const std::string name = path == "-" ? kStandardInput : path;
  std::string text = read_text(path == "-" ? InputStream() : InputStream(path), name, most_bytes, "");
  if (text.empty()) log_warning(fmt::format("{} is empty", name));
  return text;
}

std::string read_prompt_file(const std::string& path, size_t most_bytes) {
  return without_last_line_break(read_whole_prompt_file(path, most_bytes));
}

std::string read_redirected_input(size_t most_bytes) {
  if (!is_input_redirected()) return "";
  const InputStream input;
  // mpirun passes even a terminal on through a pipe, which then never ends.
  if (environment_variable("OMPI_COMM_WORLD_SIZE") && !input.wait(kWaitNotice)) {
    log_info("note: mpirun has passed on no input, so the prompt has none; add `-f -` to wait for it");
    return "";
  }
  return without_last_line_break(read_text(input, kStandardInput, most_bytes,
                                           ", as it is part of the prompt; if it is not, add `< /dev/null`"));
}

}  // namespace trivet
