#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "chat/tools/tools.h"
#include "text/json/fields.h"

namespace trivet {

/// The tools of a Responses request. Models know only a flat list of functions, so a tool in a namespace gets
/// a longer name, and a custom tool, whose input is free text, becomes a function of one string.
class ResponseTools {
 public:
  enum class Kind : uint8_t { Function, Custom, Search };

  /// What the model calls the client's search for more tools.
  static constexpr const char* kSearchName = "tool_search";

  /// A tool as the client knows it.
  struct Origin {
    std::string name;
    /// May be empty.
    std::string name_space;
    Kind kind = Kind::Function;
  };

  /// Adds the list `tools` of this object. Refuses a type of tool that the model could not be told about.
  void read(const Fields& holder);
  /// Likewise for the tools that a search has found, which are deferred. Returns what the model reads of
  /// them.
  std::string read_found(const Fields& holder);
  std::vector<Tool> take_functions() { return std::move(functions_); }
  /// The model may call a function that is not on offer, which keeps its name.
  Origin origin_of(const std::string& function) const;

  static std::string function_name(std::string_view name_space, std::string_view name);
  /// From a custom tool's input to the arguments of its function, and back.
  static std::string custom_arguments(const std::string& input);
  static std::string custom_input(const std::string& arguments);

 private:
  void add(const Fields& entry, const std::string& name_space);
  void add_namespace(const Fields& entry);

  std::vector<Tool> functions_;
  /// By the function's name.
  std::map<std::string, Origin> origins_;
};

}  // namespace trivet
