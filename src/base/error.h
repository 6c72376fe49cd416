#pragma once

#include <stdexcept>

namespace trivet {

/// A failure that the user can act on. The message names the thing, its value and the remedy.
/// The type is exported so that the program catches what a backend module throws.
class __attribute__((visibility("default"))) Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace trivet
