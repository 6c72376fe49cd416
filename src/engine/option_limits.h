// The limits and defaults of an engine's options.
#pragma once

#include <cstdint>

namespace trivet {

inline constexpr int kMaxContext = 1 << 24;
inline constexpr int kMaxMicroBatch = 1 << 14;
inline constexpr int kMaxThreads = 1024;
inline constexpr int kMaxDraftTokens = 64;

inline constexpr int kDefaultMicroBatch = 512;
/// The default where every step of a prompt copies the experts from host memory, if there is room for it.
inline constexpr int kOffloadMicroBatch = 4096;
/// See ContextGoals::usual.
inline constexpr int kUsualContext = 4096;
/// What coding agents need.
inline constexpr int kAgentContext = 1 << 16;

/// How far a sequence can go back cheaply. A chat's next prompt repeats the last one except for the tokens
/// that open the reply, which are at most this many.
inline constexpr int kRewindTokens = 8;
/// A draft of this length can be undone within kRewindTokens.
inline constexpr int kDefaultDraftTokens = kRewindTokens - 1;
/// The most tokens in a step that verifies several sequences' drafts. A larger batch already makes good use
/// of a pass over the weights.
inline constexpr int kMaxBatchedDraftTokens = 16;
/// A chat's turn takes one snapshot kRewindTokens before the end of its prompt, and one after its reply.
inline constexpr int kSnapshotsPerTurn = 2;
/// A sequence keeps its last so many snapshots, and one for a draft.
inline constexpr int kMaxSnapshotsPerSequence = 4;

/// By default, a server's prompt cache takes 1 / n of the host's spare memory, up to so many bytes.
inline constexpr unsigned kPromptCacheShare = 3;
inline constexpr uint64_t kMaxDefaultPromptCacheBytes = uint64_t{8} << 30;

}  // namespace trivet
