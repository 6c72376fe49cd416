#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>

#include "chat/reply_reader.h"
#include "chat/tools/tools.h"

namespace trivet {

/// Clients name tools freely, but a space, a quote or a bracket in a name would break a model's call syntax.
/// The model sees such a tool under an alias, and the client gets the original name back.
class ToolNames {
 public:
  explicit ToolNames(std::span<const Tool> tools);

  /// The name itself if it is plain.
  std::string alias(const std::string& name) const;
  /// A reader whose calls have the client's names.
  std::unique_ptr<ReplyReader> restoring(std::unique_ptr<ReplyReader> reader) const;

 private:
  /// Name to alias, only for the tools that need one.
  std::map<std::string, std::string> aliases_;
};

}  // namespace trivet
