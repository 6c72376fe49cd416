#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "chat/tools.h"
#include "text/grammar/schema/schema.h"

namespace trivet {

/// A request's tools, as its reply's grammar and reader see them. One thread uses it at a time.
class OfferedTools {
 public:
  explicit OfferedTools(ToolOffer offer) : offer_(std::move(offer)) {}

  const ToolOffer& offer() const { return offer_; }
  bool has(std::string_view name) const { return offer_.find(name) != nullptr; }
  /// Whether its calls are promised to meet its schema.
  bool is_promised(std::string_view name) const;
  /// Of its arguments, read when first needed. A tool that is not on offer takes any.
  std::shared_ptr<const Schema> schema(const std::string& name) const;

 private:
  ToolOffer offer_;
  mutable std::map<std::string, std::shared_ptr<const Schema>> schemas_;
};

}  // namespace trivet
