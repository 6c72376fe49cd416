#include "text/strings/utf8_stream.h"

#include <gtest/gtest.h>

#include <random>

#include "text/strings/utf8.h"

namespace trivet {
namespace {

std::string all_at_once(std::string_view bytes) {
  Utf8Stream stream;
  const std::string text = stream.push(bytes);
  return text + stream.flush();
}

TEST(Utf8Stream, HoldsACharacterBackUntilItIsWhole) {
  Utf8Stream stream;
  EXPECT_EQ(stream.push("a\xE4"), "a");
  EXPECT_EQ(stream.push("\xBD"), "");
  EXPECT_EQ(stream.push("\xA0\xF0\x9F"), "你");
  EXPECT_EQ(stream.push("\xA6\x99!"), "🦙!");
  EXPECT_EQ(stream.flush(), "");
}

TEST(Utf8Stream, FlushMarksAnUnfinishedCharacterAndStartsAfresh) {
  Utf8Stream stream;
  EXPECT_EQ(stream.push("\xF0\x9F\xA6"), "");
  EXPECT_EQ(stream.flush(), "\uFFFD");
  EXPECT_EQ(stream.push("\x99"), "\uFFFD");
}

TEST(Utf8Stream, ReplacesWhatIsNoCharacter) {
  EXPECT_EQ(all_at_once("\xE4\xBD!"), "\uFFFD!");
  EXPECT_EQ(all_at_once("\xC0\x80"), "\uFFFD\uFFFD");                      // Overlong.
  EXPECT_EQ(all_at_once("\xED\xA0\x80"), "\uFFFD\uFFFD\uFFFD");            // A surrogate.
  EXPECT_EQ(all_at_once("\xF4\x90\x80\x80"), "\uFFFD\uFFFD\uFFFD\uFFFD");  // Past U+10FFFF.
}

TEST(Utf8Stream, GivesTheSameValidTextWhereverTheCutsFall) {
  constexpr std::string_view kBytes = "a\x80\x90\x9F\xA0\xBF\xC2\xE0\xE4\xED\xF0\xF4\xFF";
  std::mt19937 random(23);
  for (int round = 0; round < 2000; ++round) {
    Utf8Stream stream;
    std::string bytes;
    std::string streamed;
    for (int piece = 0; piece < 8; ++piece) {
      const size_t start = bytes.size();
      while (random() % 3 != 0) bytes += kBytes[random() % kBytes.size()];
      const std::string event = stream.push(bytes.substr(start));
      ASSERT_EQ(valid_utf8_prefix(event), event.size());
      streamed += event;
    }
    ASSERT_EQ(streamed + stream.flush(), all_at_once(bytes));
  }
}

}  // namespace
}  // namespace trivet
