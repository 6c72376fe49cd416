#pragma once

#include <cstdint>
#include <nlohmann/json.hpp>
#include <string>

#include "server/protocols/common/block_writer.h"

namespace trivet {

/// Writes a reply as one Message, or as the events that build one.
class AnthropicWriter final : public BlockWriter {
 public:
  AnthropicWriter(const RouteRequest& request, const Job& job);

  void start(Responder& responder) override;
  void finish(Responder& responder, const JobEnd& end) override;

 private:
  void open_text(Responder& responder, Text kind) override;
  void add_text(Responder& responder, Text kind, const std::string& more) override;
  void close_text(Responder& responder, Text kind, const std::string& whole) override;
  void add_call(Responder& responder, const ToolCall& call) override;

  const char* stop_reason(const JobEnd& end) const;
  Json usage(const JobEnd& end) const;
  /// Returns the block, which is now the last of the message.
  Json& open_block(Responder& responder, Json block);
  /// Sends an event about the last block.
  void send_of_block(Responder& responder, const char* type, const Json& members = Json::object());
  void send(Responder& responder, const Json& event) const;

  bool streams_;
  int64_t prompt_tokens_;
  Json message_;
};

}  // namespace trivet
