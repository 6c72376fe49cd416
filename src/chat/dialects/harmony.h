// The control tokens of harmony, gpt-oss's chat format. A reply is a series of messages:
//
//   <|start|>assistant<|channel|>analysis<|message|>...<|end|>
//   <|start|>assistant<|channel|>commentary to=functions.NAME <|constrain|>json<|message|>...<|call|>
//   <|start|>assistant<|channel|>final<|message|>...<|return|>
//
// The prompt gives the first "<|start|>assistant". A recipient may also stand before the channel.
#pragma once

#include <array>
#include <string_view>

namespace trivet::harmony {

inline constexpr std::string_view kStart = "<|start|>";
inline constexpr std::string_view kChannel = "<|channel|>";
inline constexpr std::string_view kConstrain = "<|constrain|>";
inline constexpr std::string_view kMessage = "<|message|>";
inline constexpr std::string_view kEnd = "<|end|>";
inline constexpr std::string_view kCall = "<|call|>";
inline constexpr std::string_view kReturn = "<|return|>";

inline constexpr std::string_view kRole = "assistant";
/// What a recipient has before the name of a tool that the request offers.
inline constexpr std::string_view kFunctions = "functions.";

inline constexpr std::array kMarkers{kStart, kChannel, kConstrain, kMessage, kEnd, kCall, kReturn};

}  // namespace trivet::harmony
