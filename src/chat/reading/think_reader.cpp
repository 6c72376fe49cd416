#include <optional>
#include <utility>

#include "chat/reading/call_extractor.h"
#include "text/strings/partial_match.h"

namespace trivet {
namespace {

class ThinkReader final : public TextReader {
 public:
  ThinkReader(CallReading calls, ThinkTags tags, Thinking thinking, bool follows_markup)
      : calls_(std::move(calls)),
        tags_(std::move(tags)),
        markup_(tags_.open + tags_.close + calls_.syntax->markup()),
        thinking_(thinking),
        follows_markup_(follows_markup) {}

  void read(std::string_view text, std::vector<ReplyEvent>& events) override {
    held_ += text;
    pass_on(Cursor::Source::Growing, events);
  }

  void finish(ReplyEnd end, std::vector<ReplyEvent>& events) override {
    pass_on(end == ReplyEnd::Finished ? Cursor::Source::Finished : Cursor::Source::CutShort, events);
    extractor_->finish(end, events);
  }

  bool takes_control(std::string_view spelling) const override {
    return markup_.find(spelling) != std::string::npos || (extractor_ && extractor_->may_be_in_value());
  }

  std::string end_of_reasoning() const override {
    return thinking_ == Thinking::Started && !held_.starts_with(tags_.close) ? tags_.close : "";
  }

 private:
  void pass_on(Cursor::Source source, std::vector<ReplyEvent>& events) {
    while (extractor_ || start_section(source)) {
      size_t end = held_.size();
      if (thinking_ == Thinking::Started) {
        end = source == Cursor::Source::Growing ? possible_start(held_, tags_.close)
                                                : std::min(held_.find(tags_.close), end);
      }
      extractor_->read(std::string_view{held_}.substr(0, end), events);
      held_.erase(0, end);
      if (!held_.starts_with(tags_.close)) return;
      // Calls in the reasoning count only if the reply ends there. Otherwise, as when it is cut short, they
      // stay text.
      Cursor rest(held_, tags_.close.size(), source);
      const bool ends_reply = rest.is_at_end() && !rest.was_cut_short();
      if (rest.is_starved()) return;
      extractor_->finish(ends_reply ? ReplyEnd::Finished : ReplyEnd::CutShort, events);
      extractor_.reset();
      thinking_ = Thinking::Over;
    }
  }

  /// Consumes the think tags before the reasoning or the answer, doubled ones too. Returns false if it needs
  /// more text to decide.
  bool start_section(Cursor::Source source) {
    for (;;) {
      Cursor in(held_, 0, source);
      const bool opens = thinking_ != Thinking::Over && in.skip(tags_.open);
      const bool closes = !opens && in.skip(tags_.close);
      if (in.is_starved()) return false;
      if (!opens && !closes) break;
      held_.erase(0, in.position());
      thinking_ = opens ? Thinking::Started : Thinking::Over;
      follows_markup_ = true;
    }
    if (thinking_ == Thinking::Started) {
      extractor_.emplace(CallReading{calls_.syntax, calls_.tools}, ReplyEvent::Kind::Reasoning, true);
    } else {
      extractor_.emplace(calls_, ReplyEvent::Kind::Answer, follows_markup_);
    }
    return true;
  }

  CallReading calls_;
  ThinkTags tags_;
  /// All the tags, concatenated. Any part of one may be a control token.
  std::string markup_;
  Thinking thinking_;
  bool follows_markup_;
  std::string held_;
  std::optional<CallExtractor> extractor_;
};

}  // namespace

std::unique_ptr<TextReader> think_reader(CallReading calls, ThinkTags tags, Thinking thinking,
                                         bool follows_markup) {
  return std::make_unique<ThinkReader>(std::move(calls), std::move(tags), thinking, follows_markup);
}

}  // namespace trivet
