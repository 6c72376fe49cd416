#include "chat/reading/line_limits.h"

#include <optional>
#include <string>
#include <utility>

#include "base/stopwatch.h"

namespace trivet {
namespace {

class LineLimitReader final : public ReplyReader {
 public:
  LineLimitReader(std::unique_ptr<ReplyReader> reader, LineLimits limits)
      : reader_(std::move(reader)), limits_(limits) {}

  void push(Token token, std::vector<ReplyEvent>& events) override {
    if (stopwatch_) seconds_ += stopwatch_->lap();
    if (!stopwatch_) stopwatch_.emplace();
    std::vector<ReplyEvent> read;
    reader_->push(token, read);
    pass(read, events);
  }

  void finish(ReplyEnd end, std::vector<ReplyEvent>& events) override {
    std::vector<ReplyEvent> read;
    reader_->finish(end, read);
    pass(read, events);
    if (!is_complete_ && !held_.empty()) events.push_back({ReplyEvent::Kind::Answer, held_});
  }

  bool is_complete() const override { return is_complete_; }

 private:
  void pass(const std::vector<ReplyEvent>& read, std::vector<ReplyEvent>& events) {
    std::string text;
    for (const ReplyEvent& event : read) {
      for (size_t i = 0; i < event.text.size() && !is_complete_; ++i) add(event.text[i], text);
    }
    if (!text.empty()) events.push_back({ReplyEvent::Kind::Answer, std::move(text)});
  }

  void add(char c, std::string& text) {
    if (c == '\n' || c == '\r') {
      is_complete_ = limits_.seconds > 0 && seconds_ > limits_.seconds;
      indent_ = 0;
      held_ += c;
    } else if (held_.empty()) {
      text += c;
    } else if (c == ' ' || c == '\t') {
      ++indent_;
      held_ += c;
    } else if (indent_ < limits_.least_indent) {
      is_complete_ = true;
    } else {
      text += std::exchange(held_, "") + c;
    }
  }

  std::unique_ptr<ReplyReader> reader_;
  LineLimits limits_;
  /// The white space from a line break on, until the next text shows whether it belongs to the reply.
  std::string held_;
  size_t indent_ = 0;
  /// Runs from the first token.
  std::optional<Stopwatch> stopwatch_;
  double seconds_ = 0;
  bool is_complete_ = false;
};

}  // namespace

std::unique_ptr<ReplyReader> with_line_limits(std::unique_ptr<ReplyReader> reader, LineLimits limits) {
  if (limits.least_indent == 0 && limits.seconds <= 0) return reader;
  return std::make_unique<LineLimitReader>(std::move(reader), limits);
}

}  // namespace trivet
