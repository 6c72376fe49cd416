#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "chat/reply_reader.h"
#include "chat/tools.h"
#include "text/chat_template.h"

namespace trivet {

enum class CallSyntax : uint8_t { TaggedJson, TaggedXml, BareJson, Dsml, Harmony };

inline constexpr std::string_view kThinkOpen = "<think>";
inline constexpr std::string_view kThinkClose = "</think>";

struct Tags {
  std::string_view open;
  std::string_view close;
};

/// Round the JSON of a call, where the template knows no tools and they are described in plain messages.
inline constexpr Tags kCallTags{"<tool_call>", "</tool_call>"};
inline constexpr Tags kXmlFunction{"<function=", "</function>"};
inline constexpr Tags kXmlParameter{"<parameter=", "</parameter>"};
inline constexpr Tags kDsmlCalls{"<｜DSML｜tool_calls>", "</｜DSML｜tool_calls>"};
inline constexpr Tags kDsmlFunction{"<｜DSML｜invoke name=\"", "</｜DSML｜invoke>"};
inline constexpr Tags kDsmlParameter{"<｜DSML｜parameter name=\"", "</｜DSML｜parameter>"};
inline constexpr std::string_view kHarmonyFunctions = "functions.";

/// Where a prompt leaves the reply.
enum class Thinking : uint8_t { Over, MayStart, Started };

inline Tags call_tags(CallSyntax syntax) { return syntax == CallSyntax::Dsml ? kDsmlCalls : kCallTags; }

/// How one model marks its reasoning and its tool calls.
class Dialect {
 public:
  /// Keeps a reference to the tokenizer.
  Dialect(const Tokenizer& tokenizer, const std::optional<ChatTemplate>& chat_template);

  /// Whether the template tells the model of its tools. If not, a plain message has to.
  bool lists_tools() const { return template_knows_tools_; }
  /// Whether the template writes earlier calls. If not, they have to be part of a message's content.
  bool writes_calls() const { return template_knows_tools_; }
  /// As the model is to write them. Their arguments are JSON objects.
  std::string write_calls(std::span<const ToolCall> calls) const;
  Tags think_tags() const { return {kThinkOpen, kThinkClose}; }
  bool has_one_call_per_message() const { return syntax_ == CallSyntax::BareJson || is_harmony(); }
  bool is_harmony() const { return syntax_ == CallSyntax::Harmony; }
  /// For the log, if the template writes calls in a syntax that we cannot read. Otherwise empty.
  std::string warning() const { return ""; }

  /// For the reply to a chat's prompt. `continued` is the text of a last assistant message, if the prompt
  /// ends with one for the reply to continue.
  std::unique_ptr<ReplyReader> reader(std::span<const Token> prompt, ToolOffer offer = {},
                                      std::string_view continued = "") const;

  CallSyntax syntax() const { return syntax_; }
  Thinking thinking_after(std::span<const Token> prompt) const;

 private:
  const Tokenizer* tokenizer_;
  CallSyntax syntax_ = CallSyntax::TaggedJson;
  bool template_knows_tools_ = true;
};

}  // namespace trivet
