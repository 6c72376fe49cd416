// The reader for replies whose reasoning and calls are marked by tags in the text.
#include <algorithm>
#include <utility>

#include "chat/call_parser.h"
#include "chat/reply_reader.h"
#include "text/partial_match.h"
#include "text/utf8_stream.h"

namespace trivet {
namespace {

class TagReader final : public WholeCallReader {
 public:
  TagReader(const Tokenizer& tokenizer, CallSyntax syntax, Thinking thinking, ToolOffer offer)
      : tokenizer_(tokenizer),
        syntax_(syntax),
        tags_(call_tags(syntax)),
        offer_(std::move(offer)),
        state_(thinking == Thinking::Started ? &TagReader::read_reasoning : &TagReader::read_start),
        may_think_(thinking == Thinking::MayStart) {}

  void add(Token token, Reply& reply) override {
    // Some vocabularies have a tag, or a part of one, as a control token.
    const std::string_view control = tokenizer_.control_spelling(token);
    const bool is_tag =
        control == kThinkOpen || control == kThinkClose ||
        (!control.empty() && (tags_.open.find(control) != kNowhere || control == tags_.close));
    held_ += characters_.push(is_tag ? control : tokenizer_.piece(token));
    read(reply);
  }

  void add_rest(Reply& reply) override {
    held_ += characters_.flush();
    is_over_ = true;
    read(reply);
  }

 private:
  static constexpr size_t kNowhere = std::string::npos;
  /// Each try at a call reads it from its start, and a model that is stuck may write tags without end.
  static constexpr int kMostFailedTries = 1000;

  // A state takes what it can from the held text, and returns whether another state is to go on.

  void read(Reply& reply) {
    while ((this->*state_)(reply)) {
    }
  }

  bool enter(bool (TagReader::*state)(Reply&)) {
    state_ = state;
    skips_space_ = true;
    return true;
  }

  bool has_tagged_calls() const {
    return !offer_.tools.empty() && syntax_ != CallSyntax::BareJson && !has_given_up();
  }
  bool has_given_up() const { return failed_tries_ >= kMostFailedTries; }
  size_t start_of(std::string_view tag) const {
    return is_over_ ? std::min(held_.find(tag), held_.size()) : possible_start(held_, tag);
  }
  bool has_at(size_t place, std::string_view tag) const {
    return std::string_view{held_}.substr(place).starts_with(tag);
  }

  void skip_space() {
    if (skips_space_) held_.erase(0, held_.find_first_not_of(kWhiteSpace));
    skips_space_ = skips_space_ && held_.empty();
  }

  /// Gives out the text before `end`, less the white space at its end, which a tag may yet make meaningless.
  void release(size_t end, std::string& to) {
    const size_t count = std::string_view{held_}.substr(0, end).find_last_not_of(kWhiteSpace) + 1;
    to.append(held_, 0, count);
    held_.erase(0, count);
  }

  bool read_start(Reply& reply) {
    skip_space();
    if (may_think_ && held_.starts_with(kThinkOpen)) {
      held_.erase(0, kThinkOpen.size());
      may_think_ = false;
      return enter(&TagReader::read_reasoning);
    }
    if (!is_over_ && (held_.empty() || (may_think_ && kThinkOpen.starts_with(held_)))) return false;
    may_think_ = false;
    if (syntax_ == CallSyntax::BareJson && !offer_.tools.empty() && held_.starts_with('{')) {
      if (!is_over_ || take_calls(held_, held_.size(), reply)) return false;
    }
    return enter(&TagReader::read_answer);
  }

  /// A call in a think block is held back. It is only a thought if the block ends after all.
  bool read_reasoning(Reply& reply) {
    skip_space();
    if (const size_t end = held_.find(kThinkClose); end != kNowhere) {
      release(end, reply.reasoning);
      held_.erase(0, held_.find(kThinkClose) + kThinkClose.size());
      return enter(&TagReader::read_start);
    }
    release(std::min(start_of(kThinkClose), has_tagged_calls() ? start_of(tags_.open) : kNowhere),
            reply.reasoning);
    return is_over_ && enter(&TagReader::read_answer);
  }

  bool read_answer(Reply& reply) {
    skip_space();
    const size_t start = has_tagged_calls() ? start_of(tags_.open) : held_.size();
    const bool has_call = has_at(start, tags_.open);
    release(start, reply.answer);
    if (has_call) {
      state_ = &TagReader::read_call;
      body_ = searched_ = held_.find(tags_.open) + tags_.open.size();
    } else if (is_over_) {
      reply.answer += std::exchange(held_, "");
    }
    return has_call;
  }

  bool read_call(Reply& reply) {
    const std::string_view held = held_;
    // The closing tag may also stand within an argument.
    for (size_t end = 0; !has_given_up() && (end = held.find(tags_.close, searched_)) != kNowhere;) {
      searched_ = end + tags_.close.size();
      if (take_calls(held.substr(body_, end - body_), searched_, reply))
        return enter(&TagReader::read_answer);
    }
    if (!has_given_up() && (!is_over_ || take_calls(held.substr(body_), held.size(), reply))) return false;
    reply.answer += held.substr(0, body_);
    held_.erase(0, body_);
    state_ = &TagReader::read_answer;
    return true;
  }

  /// If `body` holds calls, they take the place of the first `length` bytes that are held.
  bool take_calls(std::string_view body, size_t length, Reply& reply) {
    const std::vector<ToolCall> calls = parse_calls(body, syntax_, offer_);
    reply.calls.insert(reply.calls.end(), calls.begin(), calls.end());
    if (calls.empty()) {
      ++failed_tries_;
    } else {
      held_.erase(0, length);
    }
    return !calls.empty();
  }

  const Tokenizer& tokenizer_;
  CallSyntax syntax_;
  Tags tags_;
  ToolOffer offer_;
  bool (TagReader::*state_)(Reply&);
  bool may_think_;
  bool skips_space_ = true;
  bool is_over_ = false;
  Utf8Stream characters_;
  std::string held_;
  /// In a call: where its body starts in the held text, and how far its end has been looked for.
  size_t body_ = 0;
  size_t searched_ = 0;
  int failed_tries_ = 0;
};

}  // namespace

std::unique_ptr<ReplyReader> tag_reader(const Tokenizer& tokenizer, CallSyntax syntax, Thinking thinking,
                                        ToolOffer offer) {
  return std::make_unique<TagReader>(tokenizer, syntax, thinking, std::move(offer));
}

}  // namespace trivet
