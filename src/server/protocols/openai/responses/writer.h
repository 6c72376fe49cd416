#pragma once

#include <cstddef>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "server/protocols/common/block_writer.h"
#include "server/protocols/openai/responses/tools_request.h"

namespace trivet {

/// Writes a reply as a Response object, or as the events that build one. Each block is an item of its output.
class ResponseWriter final : public BlockWriter {
 public:
  ResponseWriter(const RouteRequest& request, const Job& job, ResponseTools tools, bool wants_summary);

  void start(Responder& responder) override;
  void finish(Responder& responder, const JobEnd& end) override;

 private:
  struct TextForm;

  void open_text(Responder& responder, Text kind) override;
  void add_text(Responder& responder, Text kind, const std::string& more) override;
  void close_text(Responder& responder, Text kind, const std::string& whole) override;
  void add_call(Responder& responder, const ToolCall& call) override;

  void add_search(Responder& responder, const ToolCall& call);
  const TextForm& form_of(Text kind) const;
  void open_item(Responder& responder, Json item);
  void close_item(Responder& responder, std::string_view status);
  void fail(Responder& responder, const Failure& failure);
  /// Sends an event about the open item, or about its one part of text.
  void send_of_item(Responder& responder, std::string_view type, Json event);
  void send_of_text(Responder& responder, Text kind, std::string_view type, Json event);
  std::string numbered_event(std::string_view type, Json event);
  void send(Responder& responder, std::string_view type, Json event);

  bool streams_;
  bool wants_summary_;
  size_t prompt_tokens_;
  ResponseTools tools_;
  /// The last item of its output is the open one.
  Json response_;
  int events_ = 0;
  bool is_cut_short_ = false;
};

}  // namespace trivet
