// The most that a user may ask of an engine, and what it takes if not asked.
#pragma once

namespace trivet {

inline constexpr int kMaxContext = 1 << 24;
inline constexpr int kMaxMicroBatch = 1 << 14;
inline constexpr int kMaxThreads = 1024;

inline constexpr int kDefaultMicroBatch = 512;
/// See ContextGoals::usual.
inline constexpr int kUsualContext = 4096;

}  // namespace trivet
