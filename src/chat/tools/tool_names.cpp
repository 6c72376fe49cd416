#include "chat/tools/tool_names.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/ascii.h"

namespace trivet {
namespace {

std::string plain_tool_name(std::string name) {
  const auto is_odd = [](char c) {
    const bool is_ascii = static_cast<unsigned char>(c) < 0x80;
    return is_ascii && !is_ascii_alphanumeric(c) && c != '-' && c != '.';
  };
  std::ranges::replace_if(name, is_odd, '_');
  return name;
}

class NameRestoringReader final : public ReplyReader {
 public:
  NameRestoringReader(std::unique_ptr<ReplyReader> reader, const std::map<std::string, std::string>& aliases)
      : reader_(std::move(reader)) {
    for (const auto& [name, alias] : aliases) names_[alias] = name;
  }

  void push(Token token, std::vector<ReplyEvent>& events) override {
    const size_t first = events.size();
    reader_->push(token, events);
    restore(std::span(events).subspan(first));
  }

  void finish(ReplyEnd end, std::vector<ReplyEvent>& events) override {
    const size_t first = events.size();
    reader_->finish(end, events);
    restore(std::span(events).subspan(first));
  }

  std::string end_of_reasoning() const override { return reader_->end_of_reasoning(); }

 private:
  void restore(std::span<ReplyEvent> events) const {
    for (ReplyEvent& event : events) {
      if (event.kind == ReplyEvent::Kind::CallStart && names_.contains(event.text))
        event.text = names_.at(event.text);
    }
  }

  std::unique_ptr<ReplyReader> reader_;
  std::map<std::string, std::string> names_;
};

}  // namespace

ToolNames::ToolNames(std::span<const Tool> tools) {
  std::set<std::string> taken;
  for (const Tool& tool : tools) taken.insert(tool.name);
  int clashes = 0;
  for (const Tool& tool : tools) {
    const std::string plain = plain_tool_name(tool.name);
    if (plain == tool.name || aliases_.contains(tool.name)) continue;
    std::string alias = plain;
    while (!taken.insert(alias).second) alias = plain + "_" + std::to_string(++clashes);
    aliases_[tool.name] = alias;
  }
}

std::string ToolNames::alias(const std::string& name) const {
  const auto found = aliases_.find(name);
  return found != aliases_.end() ? found->second : name;
}

std::unique_ptr<ReplyReader> ToolNames::restoring(std::unique_ptr<ReplyReader> reader) const {
  if (aliases_.empty()) return reader;
  return std::make_unique<NameRestoringReader>(std::move(reader), aliases_);
}

}  // namespace trivet
