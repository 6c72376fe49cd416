#pragma once

#include <exception>
#include <string>
#include <string_view>

namespace trivet {

/// Why a request fails, before a protocol puts it into its own shape.
struct Failure {
  int status = 500;
  std::string message;
  /// Machine-readable details; either may be empty. `field` is a path in the client's request.
  std::string field;
  std::string code;

  /// From an exception thrown while reading a request. If the prompt is too long, `prompt_field` is blamed.
  static Failure of_request(const std::exception_ptr& thrown, std::string_view prompt_field);
  /// From an exception thrown while generating, which is not the client's fault.
  static Failure of_reply(const std::exception_ptr& thrown);
};

}  // namespace trivet
