#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/os/raw_terminal.h"
#include "cli/terminal/chat_input.h"
#include "cli/terminal/keyboard.h"

struct editline;

namespace trivet {

/// Reads messages from the terminal on standard input, with libedit. The terminal is in raw mode for as long
/// as this lives, so that text which comes between two messages is not cut either.
class LineEditor final : public ChatInput {
 public:
  LineEditor();

  /// Ctrl-C discards the text being edited, and leaves only if there is none.
  std::optional<UserMessage> read_message() override;
  /// Empties the terminal's small queue, in which a Ctrl-C would otherwise wait behind a paste.
  void read_ahead() override;
  /// Whether the user left with Ctrl-C, and not with Ctrl-D.
  bool was_interrupted() const { return was_interrupted_; }

 private:
  /// Makes a method the command `name` of the editor. It returns one of libedit's CC_ codes.
  template <unsigned char (LineEditor::*Method)()>
  void add_command(const char* name);
  static LineEditor& owner_of(editline* editor);

  wchar_t read_key();
  void redraw_if_disturbed();

  unsigned char enter();
  unsigned char tab();
  unsigned char paste();
  unsigned char recall_older();
  unsigned char recall_newer();
  unsigned char recall(size_t index);
  std::string line() const;

  RawTerminal terminal_;
  Keyboard keyboard_;
  std::unique_ptr<editline, void (*)(editline*)> editor_;
  int columns_ = 0;
  bool was_interrupted_ = false;
  /// The earlier messages, and last the new one. libedit's own history keeps only 1,024 characters of that.
  std::vector<std::string> history_;

  // These are about the message being edited.
  const InterruptWatch* watch_ = nullptr;
  size_t shown_ = 0;
  wchar_t last_key_ = 0;
  wchar_t key_before_last_ = 0;
  bool is_literal_ = false;
  bool is_entered_ = false;
};

}  // namespace trivet
