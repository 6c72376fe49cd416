#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "chat/reading/cursor.h"
#include "chat/tools/offered_tools.h"

namespace trivet {

/// What is known of a call before it is read.
struct CallContext {
  const OfferedTools* tools = nullptr;
  /// A grammar constrained the call, so it has no mistakes to repair: whatever looks like one is part of a
  /// value.
  bool is_exact = false;
  /// A tag or a header says that a call comes. If not, only the name of a tool on offer makes it one.
  bool is_announced = true;
  /// The tool's name, if a message's header gave it.
  std::string_view recipient;
};

/// Reads one call as it is written, in the steps that `Cursor` describes.
class CallParser {
 public:
  explicit CallParser(const CallContext& context) : context_(context) {}
  virtual ~CallParser() = default;

  virtual Parsing step(Cursor& in) = 0;
  /// Whether the next byte is part of a string's text.
  virtual bool is_in_string() const = 0;

  /// Empty until it is known.
  const std::string& name() const { return name_; }
  /// A JSON object without its closing brace. It only grows.
  const std::string& arguments() const { return arguments_; }
  /// Whether the call was repaired, and is valid only if its arguments meet the tool's schema.
  bool needs_schema() const { return needs_schema_; }

 protected:
  /// Returns false if this is not the name of a tool.
  bool set_name(std::string_view written);
  std::shared_ptr<const Schema> schema() const { return context_.tools->schema(name_); }
  /// Takes all arguments from the JSON of an object, or of a string that holds one.
  bool set_arguments(std::string json);
  /// Writes what comes before the value of one more argument.
  void add_key(std::string_view key);

  CallContext context_;
  std::string name_;
  std::string arguments_;
  bool needs_schema_ = false;
};

/// A name without the white space and the quotes that models sometimes put around it.
std::string_view bare_name(std::string_view written);

}  // namespace trivet
