#pragma once

#include <stdexcept>
#include <string>
#include <utility>

namespace trivet {

/// A failure that the user can act on. The message names the thing, its value and the remedy.
/// The type is exported so that the program catches what a backend module throws.
class __attribute__((visibility("default"))) Error : public std::runtime_error {
 public:
  explicit Error(std::string message) : runtime_error(without_controls(std::move(message))) {}

 private:
  /// A message may quote an untrusted file. A NUL would cut it short, and an escape would control the
  /// terminal.
  static std::string without_controls(std::string message) {
    for (char& c : message) {
      if (static_cast<unsigned char>(c) < ' ' && c != '\n' && c != '\t') c = '?';
    }
    return message;
  }
};

}  // namespace trivet
