#pragma once

#include <cstdio>
#include <memory>

namespace trivet {

/// From `start` on, the terminal on standard input passes on each key at once, without echo, and marks pasted
/// text (bracketed paste). In its usual, canonical mode it would cut a line at 4,095 bytes.
///
/// The terminal gets its settings back when this object ends, when a signal ends the program, and for as long
/// as Ctrl-Z suspends it. Only one may exist at a time.
class RawTerminal {
 public:
  RawTerminal();
  RawTerminal(const RawTerminal&) = delete;
  RawTerminal& operator=(const RawTerminal&) = delete;
  ~RawTerminal();

  /// Enters raw mode. It is separate from the constructor so that libedit, which sets canonical mode as it
  /// starts, can be set up in between.
  static void start();

  /// Writes to that terminal, wherever standard output and standard error go.
  std::FILE* screen() const { return screen_.get(); }
  /// Whether the program was suspended since the last call, so that the screen shows something else.
  static bool was_resumed();

 private:
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> screen_;
};

}  // namespace trivet
