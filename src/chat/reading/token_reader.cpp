#include "chat/reading/token_reader.h"

#include <algorithm>
#include <utility>

#include "chat/reply.h"
#include "text/strings/utf8_stream.h"

namespace trivet {
namespace {

class PlainReader final : public ReplyReader {
 public:
  explicit PlainReader(const Tokenizer& tokenizer) : tokenizer_(tokenizer) {}

  void push(Token token, std::vector<ReplyEvent>& events) override {
    append_text(ReplyEvent::Kind::Answer, characters_.push(tokenizer_.piece(token)), events);
  }
  void finish(ReplyEnd /*end*/, std::vector<ReplyEvent>& events) override {
    append_text(ReplyEvent::Kind::Answer, characters_.flush(), events);
  }

 private:
  const Tokenizer& tokenizer_;
  Utf8Stream characters_;
};

/// Removes from the start of `text` the part that is already in the prompt.
void skip_known(std::string& known, std::string& text) {
  size_t count = std::ranges::mismatch(known, text).in1 - known.begin();
  if (count < known.size() && count < text.size()) {
    known.clear();  // The model's continuation turned it into something else, such as a tag.
    count = 0;
  }
  known.erase(0, count);
  text.erase(0, count);
}

class TokenReader final : public ReplyReader {
 public:
  TokenReader(const Tokenizer& tokenizer, std::unique_ptr<TextReader> reader, std::string_view opening,
              Reply known)
      : tokenizer_(tokenizer),
        reader_(std::move(reader)),
        known_(std::move(known)),
        is_first_(known_ == Reply()) {
    reader_->read_markup(opening, events_);
  }

  void push(Token token, std::vector<ReplyEvent>& events) override {
    if (const std::string_view control = tokenizer_.control_spelling(token); control.empty()) {
      reader_->read(characters_.push(is_first_ ? tokenizer_.first_piece(token) : tokenizer_.piece(token)),
                    events_);
      is_first_ = is_first_ && tokenizer_.piece(token).empty();
    } else if (reader_->takes_control(control)) {
      reader_->read(characters_.flush(), events_);
      reader_->read_markup(Utf8Stream().push(control), events_);
    }
    deliver(events);
  }

  void finish(ReplyEnd end, std::vector<ReplyEvent>& events) override {
    reader_->read(characters_.flush(), events_);
    reader_->finish(end, events_);
    deliver(events);
  }

  std::string end_of_reasoning() const override {
    return characters_.is_inside_character() ? "" : reader_->end_of_reasoning();
  }

 private:
  void deliver(std::vector<ReplyEvent>& events) {
    using enum ReplyEvent::Kind;
    for (ReplyEvent& event : events_) {
      if (event.kind == Reasoning) skip_known(known_.reasoning, event.text);
      if (event.kind == Answer || event.kind == CallAbandoned) skip_known(known_.answer, event.text);
      if (!event.text.empty() || event.kind == CallEnd || event.kind == CallAbandoned)
        events.push_back(std::move(event));
    }
    events_.clear();
  }

  const Tokenizer& tokenizer_;
  std::unique_ptr<TextReader> reader_;
  /// The part of the reply that is in the prompt, and that the reader has yet to emit.
  Reply known_;
  /// SentencePiece puts a space before the first word.
  bool is_first_;
  Utf8Stream characters_;
  std::vector<ReplyEvent> events_;
};

}  // namespace

std::unique_ptr<ReplyReader> plain_reader(const Tokenizer& tokenizer) {
  return std::make_unique<PlainReader>(tokenizer);
}

std::unique_ptr<ReplyReader> token_reader(const Tokenizer& tokenizer,
                                          const std::function<std::unique_ptr<TextReader>()>& make_reader,
                                          std::string_view opening) {
  const std::string characters = Utf8Stream().push(opening);
  const std::unique_ptr<TextReader> trial = make_reader();
  std::vector<ReplyEvent> events;
  trial->read_markup(characters, events);
  trial->finish(ReplyEnd::CutShort, events);
  Reply known;
  for (const ReplyEvent& event : events) known.add(event);
  return std::make_unique<TokenReader>(tokenizer, make_reader(), characters, std::move(known));
}

}  // namespace trivet
