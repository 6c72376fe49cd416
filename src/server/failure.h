#pragma once

#include <exception>
#include <string>
#include <string_view>

namespace trivet {

/// Why a request fails, before a protocol puts it into its own shape.
struct Failure {
  int status = 500;
  std::string message;
  /// For programs; either may be empty. The field is named by its path in the client's request.
  std::string field;
  std::string code;

  /// For what was thrown while a request was read. If the prompt is too long, `prompt_field` is blamed.
  static Failure of_request(const std::exception_ptr& thrown, std::string_view prompt_field);
  /// For what was thrown while its reply was generated, which is not the client's fault.
  static Failure of_reply(const std::exception_ptr& thrown);
};

}  // namespace trivet
