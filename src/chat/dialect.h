// How model families mark their reasoning and their tool calls.
#pragma once

#include <cstdint>
#include <string_view>

namespace trivet {

enum class CallSyntax : uint8_t {
  TaggedJson,  ///< Qwen2.5 and Qwen3: <tool_call>{"name": ..., "arguments": ...}</tool_call>
  TaggedXml,   ///< Qwen3.5: <tool_call><function=NAME><parameter=KEY>...
  BareJson,    ///< Llama 3: the whole reply is {"name": ..., "parameters": ...}
  Dsml,        ///< DeepSeek-V4
  Harmony,     ///< gpt-oss; see text/harmony.h
};

inline constexpr std::string_view kThinkOpen = "<think>";
inline constexpr std::string_view kThinkClose = "</think>";

struct Tags {
  std::string_view open;
  std::string_view close;
};

inline constexpr Tags kCallTags{"<tool_call>", "</tool_call>"};
inline constexpr Tags kXmlFunction{"<function=", "</function>"};
inline constexpr Tags kXmlParameter{"<parameter=", "</parameter>"};
inline constexpr Tags kDsmlCalls{"<｜DSML｜tool_calls>", "</｜DSML｜tool_calls>"};
inline constexpr Tags kDsmlFunction{"<｜DSML｜invoke name=\"", "</｜DSML｜invoke>"};
inline constexpr Tags kDsmlParameter{"<｜DSML｜parameter name=\"", "</｜DSML｜parameter>"};
inline constexpr std::string_view kHarmonyFunctions = "functions.";

struct Dialect {
  CallSyntax syntax = CallSyntax::TaggedJson;
  /// If not, tools and their results are described in plain messages.
  bool template_knows_tools = false;
  /// A reply may start with a think block.
  bool thinks = false;

  static Dialect of(std::string_view template_source, bool has_harmony);

  /// Round one call, or in DSML round all. Only for the syntaxes that have tags.
  Tags call_tags() const { return syntax == CallSyntax::Dsml ? kDsmlCalls : kCallTags; }
  bool has_one_call_per_message() const {
    return syntax == CallSyntax::BareJson || syntax == CallSyntax::Harmony;
  }
};

/// Where a prompt leaves the reply.
enum class Thinking : uint8_t { Over, MayStart, Started };

}  // namespace trivet
