#include "cli/terminal/line_editor.h"

#include <histedit.h>

#include <array>
#include <clocale>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <utility>

#include "base/fail.h"
#include "base/os/terminal.h"

namespace trivet {
namespace {

struct KeyBindings {
  const char* command;
  std::array<const char*, 4> keys;
};

/// Beside libedit's Emacs keys. Commands without a prefix are LineEditor's.
constexpr auto kKeyBindings = std::to_array<KeyBindings>({
    {"enter", {"^M"}},
    {"ed-newline", {"^J"}},
    {"paste", {"\\e[200~", "\\e\\e[200~"}},  // A stray Esc before it must not hide its mark.
    {"tab", {"^I"}},
    {"older", {"^P", "\\e[A", "\\eOA"}},
    {"newer", {"^N", "\\e[B", "\\eOB"}},
    {"ed-delete-prev-word", {"^W"}},
    {"ed-delete-next-char", {"\\e[3~"}},
    {"ed-move-to-beg", {"\\e[1~"}},
    {"ed-move-to-end", {"\\e[4~"}},
    {"ed-prev-word", {"\\e[1;5D", "\\e[1;3D"}},
    {"em-next-word", {"\\e[1;5C", "\\e[1;3C"}},
    {"ed-ignore", {"^R", "\\e[2~", "\\e[5~", "\\e[6~"}},  // Also Insert, Page Up and Page Down.
});

/// Makes libedit move below the text and return. The keyboard's own line feeds are passed on as Enter.
constexpr wchar_t kEndEditing = L'\n';

EditLine* start_libedit(std::FILE* screen) {
  // libedit takes the encoding from the locale. Models read UTF-8, and under LANG=C terminals send it too.
  if (std::setlocale(LC_CTYPE, "C.UTF-8") == nullptr) fail("the C library lacks the locale C.UTF-8");
  EditLine* editor = el_init("trivet", stdin, screen, screen);
  if (editor == nullptr) fail("cannot start the line editor");
  // libedit sets the terminal's mode during a line (-d) and after it (-x). Both stay as RawTerminal has them.
  for (const char* mode : {"-x", "-d"})
    el_set(editor, EL_SETTY, mode, "-icanon", "-echo", "-iexten", "-icrnl", "-inlcr", "+noflsh", nullptr);
  return editor;
}

}  // namespace

LineEditor::LineEditor() : editor_(start_libedit(terminal_.screen()), el_end) {
  RawTerminal::start();
  EditLine* editor = editor_.get();
  el_set(editor, EL_CLIENTDATA, this);
  el_set(editor, EL_EDITOR, "emacs");
  el_set(
      editor, EL_PROMPT, +[](EditLine* /*editor*/) { return "> "; });
  el_set(
      editor, EL_GETCFN, +[](EditLine* asking, wchar_t* key) {
        *key = owner_of(asking).read_key();
        return 1;
      });
  add_command<&LineEditor::enter>("enter");
  add_command<&LineEditor::paste>("paste");
  add_command<&LineEditor::recall_older>("older");
  add_command<&LineEditor::recall_newer>("newer");
  add_command<&LineEditor::tab>("tab");
  for (const KeyBindings& bindings : kKeyBindings) {
    for (const char* keys : bindings.keys) {
      if (keys != nullptr) el_set(editor, EL_BIND, keys, bindings.command, nullptr);
    }
  }
}

template <unsigned char (LineEditor::*Method)()>
void LineEditor::add_command(const char* name) {
  const auto call = [](EditLine* editor, int /*key*/) { return (owner_of(editor).*Method)(); };
  el_set(editor_.get(), EL_ADDFN, name, "", +call);
}

LineEditor& LineEditor::owner_of(EditLine* editor) {
  void* owner = nullptr;
  el_get(editor, EL_CLIENTDATA, &owner);
  return *static_cast<LineEditor*>(owner);
}

std::optional<UserMessage> LineEditor::read_message() {
  while (true) {
    const InterruptWatch watch;
    watch_ = &watch;
    shown_ = history_.size();
    history_.emplace_back();
    is_literal_ = false;
    columns_ = terminal_columns(stdin);
    RawTerminal::was_resumed();  // The prompt is drawn afresh anyway.

    std::fputs("\n", terminal_.screen());
    int length = 0;
    if (el_gets(editor_.get(), &length) == nullptr) std::fputs("\n", terminal_.screen());
    std::fflush(terminal_.screen());
    watch_ = nullptr;
    UserMessage message{history_.back(), is_literal_};
    if (message.text.empty()) history_.pop_back();
    if (std::exchange(is_entered_, false)) return message;
    was_interrupted_ = watch.interrupted();
    if (message.text.empty() || !was_interrupted_) return std::nullopt;
  }
}

void LineEditor::read_ahead() {
  while (keyboard_.receive({})) continue;
}

wchar_t LineEditor::read_key() {
  while (!watch_->interrupted() && !keyboard_.has_ended()) {
    if (const std::optional<wchar_t> key = keyboard_.take_character()) {
      key_before_last_ = std::exchange(last_key_, *key);
      return *key == kEndEditing ? L'\r' : *key;
    }
    keyboard_.receive(kInterruptCheck);
    redraw_if_disturbed();
  }
  history_.back() = line();  // The up arrow brings back what Ctrl-C discards.
  return kEndEditing;
}

void LineEditor::redraw_if_disturbed() {
  const int columns = terminal_columns(stdin);
  const bool is_resized = std::exchange(columns_, columns) != columns;
  if (!RawTerminal::was_resumed() && !is_resized) return;
  std::fputs("\n", terminal_.screen());
  el_resize(editor_.get());
  el_set(editor_.get(), EL_REFRESH);
}

/// Only a backslash that was just typed starts a new line, so a pasted one stays.
unsigned char LineEditor::enter() {
  if (key_before_last_ == L'\\') {
    el_deletestr(editor_.get(), 1);
    el_insertstr(editor_.get(), "\n");
    return CC_REFRESH;
  }
  history_.back() = line();
  is_entered_ = true;
  el_wpush(editor_.get(), std::wstring(1, kEndEditing).c_str());
  return CC_NORM;
}

/// libedit redraws the whole line after a tab. In a paste without marks, that would be for each of them.
unsigned char LineEditor::tab() {
  read_ahead();
  el_insertstr(editor_.get(), ("\t" + keyboard_.take_plain_text()).c_str());
  return CC_REFRESH;
}

unsigned char LineEditor::paste() {
  const std::string text = keyboard_.take_paste(*watch_);
  // One line after a typed command is its argument, such as a file that is dropped on the terminal.
  const LineInfoW* info = el_wline(editor_.get());
  const std::wstring_view before(info->buffer, info->cursor);
  const bool is_argument = before.starts_with(L'/') && before.find(L' ') != std::wstring_view::npos &&
                           text.find('\n') >= text.size() - 1;
  is_literal_ = is_literal_ || !is_argument;
  // All at once, since drawing the line after each character would take quadratic time.
  el_insertstr(editor_.get(), text.c_str());
  return CC_REFRESH;
}

unsigned char LineEditor::recall_older() { return shown_ > 0 ? recall(shown_ - 1) : CC_ERROR; }

unsigned char LineEditor::recall_newer() {
  return shown_ + 1 < history_.size() ? recall(shown_ + 1) : CC_ERROR;
}

unsigned char LineEditor::recall(size_t index) {
  history_[std::exchange(shown_, index)] = line();
  const LineInfoW* info = el_wline(editor_.get());
  const auto length = static_cast<int>(info->lastchar - info->buffer);
  el_cursor(editor_.get(), length);
  el_deletestr(editor_.get(), length);
  el_insertstr(editor_.get(), history_[index].c_str());
  return CC_REFRESH;
}

std::string LineEditor::line() const {
  const LineInfoW* info = el_wline(editor_.get());
  const std::wstring wide(info->buffer, info->lastchar);
  std::string text(wide.size() * MB_CUR_MAX, '\0');
  text.resize(std::wcstombs(text.data(), wide.c_str(), text.size()));
  return text;
}

}  // namespace trivet
