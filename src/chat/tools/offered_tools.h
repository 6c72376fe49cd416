#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "chat/tools/tools.h"
#include "text/grammar/schema/schema.h"

namespace trivet {

/// A request's tools, as its reply's grammar and reader see them. One thread uses it at a time.
class OfferedTools {
 public:
  explicit OfferedTools(ToolOffer offer) : offer_(std::move(offer)) {}

  const ToolOffer& offer() const { return offer_; }
  bool has(std::string_view name) const { return offer_.find(name) != nullptr; }
  /// Whether the tool's calls must meet its schema: it is strict, or a call is required.
  bool is_enforced(std::string_view name) const;
  /// The schema of a tool's arguments, compiled on first use. An unknown tool accepts any arguments.
  std::shared_ptr<const Schema> schema(const std::string& name) const;

 private:
  ToolOffer offer_;
  mutable std::map<std::string, std::shared_ptr<const Schema>> schemas_;
};

}  // namespace trivet
