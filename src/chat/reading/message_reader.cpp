#include <algorithm>
#include <optional>
#include <set>
#include <utility>

#include "chat/reading/call_extractor.h"

namespace trivet {
namespace {

constexpr std::string_view kToRecipient = " to=";

std::string_view without_role(std::string_view header) {
  return header.starts_with(harmony::kRole) ? header.substr(harmony::kRole.size()) : header;
}

/// Before its first marker, a header has only the role and maybe a recipient.
bool may_start_header(std::string_view text) {
  const std::string_view rest = without_role(text).substr(0, kToRecipient.size());
  return harmony::kRole.starts_with(text) || kToRecipient.starts_with(rest) ||
         kToRecipient.substr(1).starts_with(rest.substr(0, kToRecipient.size() - 1));
}

std::string recipient_in(const std::string& header) {
  const size_t found = (" " + header).find(kToRecipient);
  if (found == std::string::npos) return "";
  const std::string rest = header.substr(found + kToRecipient.size() - 1);
  return rest.substr(0, rest.find_first_of(kWhiteSpace));
}

class MessageReader final : public TextReader {
 public:
  MessageReader(CallReading calls, const std::function<bool(std::string_view)>& has_token)
      : calls_(std::move(calls)), format_(*calls_.syntax->frame().messages), markers_(format_.ends) {
    markers_.insert(markers_.end(), format_.header_markers.begin(), format_.header_markers.end());
    markers_.insert(markers_.end(), {harmony::kStart, harmony::kMessage});
    for (const std::string_view marker : markers_) {
      if (!has_token(marker)) plain_markers_.push_back(marker);
    }
  }

  void read(std::string_view text, std::vector<ReplyEvent>& events) override {
    split(text, plain_markers_, events);
  }
  void read_markup(std::string_view text, std::vector<ReplyEvent>& events) override {
    split(text, markers_, events);
  }

  void finish(ReplyEnd end, std::vector<ReplyEvent>& events) override {
    read_plain(std::exchange(held_, ""), events);
    if (end == ReplyEnd::Finished) end_header(events);
    close_message(end, events);
  }

  bool takes_control(std::string_view spelling) const override {
    return std::ranges::count(markers_, spelling) > 0 || (extractor_ && extractor_->may_be_in_value()) ||
           calls_.syntax->markup().find(spelling) != std::string::npos;
  }

  std::string end_of_reasoning() const override {
    if (is_in_header_ || kind_ != ReplyEvent::Kind::Reasoning) return "";
    std::string markup = std::string(format_.ends.front()).append(harmony::kStart).append(harmony::kRole);
    // The model chooses between a call and an answer, unless it has used that choice to reason again.
    const bool may_call = calls_.tools && !calls_.tools->offer().tools.empty() && reasoning_messages_ == 1;
    return may_call ? markup : markup.append(format_.answer_header).append(harmony::kMessage);
  }

 private:
  void split(std::string_view text, std::span<const std::string_view> markers,
             std::vector<ReplyEvent>& events) {
    held_ += text;
    std::string_view rest = held_;
    for (size_t place = 0;;) {
      place = std::min(rest.find('<', place), rest.size());
      const std::string_view there = rest.substr(place);
      const auto marker = std::ranges::find_if(
          markers, [&](std::string_view one) { return there.starts_with(one) || one.starts_with(there); });
      if (marker == markers.end() && !there.empty()) {
        ++place;
        continue;
      }
      read_plain(rest.substr(0, place), events);
      rest = there;
      if (there.empty() || !there.starts_with(*marker)) break;
      read_marker(*marker, events);
      rest.remove_prefix(marker->size());
      place = 0;
    }
    held_ = std::string(rest);
  }

  void read_marker(std::string_view marker, std::vector<ReplyEvent>& events) {
    if (marker == harmony::kMessage) {
      if (is_in_header_) open_message(events);
      return;
    }
    // Models sometimes go from one message to the next one's channel with no marker between.
    const bool continues_header = std::ranges::count(format_.header_markers, marker) > 0;
    if (!continues_header) end_header(events);
    if (!continues_header || !is_in_header_) header_.clear();
    if (continues_header) header_ += ' ';
    header_has_marker_ = continues_header;
    close_message(ReplyEnd::Finished, events);
  }

  void read_plain(std::string_view text, std::vector<ReplyEvent>& events) {
    // Far more than a channel, a tool's name and a content type take.
    constexpr size_t kLongestHeader = 256;
    if (text.empty()) return;
    if (!is_in_header_) return read_body(text, events);
    header_ += text;
    if (header_.size() > kLongestHeader || !(header_has_marker_ || may_start_header(header_)))
      open_without_header(events);
  }

  /// The model did not follow the format, so its text is treated as the answer.
  void open_without_header(std::vector<ReplyEvent>& events) {
    is_in_header_ = false;
    kind_ = ReplyEvent::Kind::Answer;
    read_body(without_role(header_), events);
  }

  /// Handles a header with no message after it. It counts as answer text, unless it is only a role or a
  /// channel's name.
  void end_header(std::vector<ReplyEvent>& events) {
    const std::string_view words = without_space(without_role(header_));
    const auto is_usual = [&](std::string_view header) {
      return header.find(words) != std::string_view::npos;
    };
    const bool is_channel =
        header_has_marker_ && (is_usual(format_.reasoning_header) || is_usual(format_.answer_header));
    if (is_in_header_ && !words.empty() && !is_channel) open_without_header(events);
  }

  void open_message(std::vector<ReplyEvent>& events) {
    const std::string recipient = recipient_in(header_);
    const bool is_for_tool =
        !recipient.empty() && recipient != "self" && recipient != "user" && recipient != harmony::kRole;
    const bool is_reasoning = recipient == "self" || header_.find(" analysis") != std::string::npos;
    is_in_header_ = false;
    kind_ = is_reasoning && !is_for_tool ? ReplyEvent::Kind::Reasoning : ReplyEvent::Kind::Answer;
    if (kind_ == ReplyEvent::Kind::Reasoning) ++reasoning_messages_;
    if (!is_for_tool) return;
    if (!calls_.tools) {
      kind_ = ReplyEvent::Kind::CallArguments;
      events.push_back({ReplyEvent::Kind::CallStart, recipient});
    } else {
      const bool is_whole = calls_.syntax->frame().grouping == CallFrame::Grouping::WholeReply;
      extractor_.emplace(calls_, kind_, /*follows_markup=*/true, is_whole ? recipient : "");
    }
  }

  /// Messages of one kind become paragraphs.
  void read_body(std::string_view text, std::vector<ReplyEvent>& events) {
    if (extractor_) return extractor_->read(text, events);
    if (text.empty()) return;
    const bool is_first_text = !std::exchange(has_text_, true);
    if (is_first_text && kind_ != ReplyEvent::Kind::CallArguments && !kinds_so_far_.insert(kind_).second)
      append_text(kind_, "\n\n", events);
    append_text(kind_, text, events);
  }

  void close_message(ReplyEnd end, std::vector<ReplyEvent>& events) {
    if (extractor_) extractor_->finish(end, events);
    if (!is_in_header_ && kind_ == ReplyEvent::Kind::CallArguments)
      events.push_back({ReplyEvent::Kind::CallEnd, ""});
    extractor_.reset();
    is_in_header_ = true;
    has_text_ = false;
  }

  CallReading calls_;
  const MessageFormat& format_;
  std::vector<std::string_view> markers_;
  /// The markers that have no control token, and so are matched in plain text.
  std::vector<std::string_view> plain_markers_;
  /// What may be the start of a marker.
  std::string held_;

  bool is_in_header_ = true;
  /// The header so far, with a space for each marker.
  std::string header_;
  bool header_has_marker_ = false;
  ReplyEvent::Kind kind_ = ReplyEvent::Kind::Answer;
  bool has_text_ = false;
  int reasoning_messages_ = 0;
  std::set<ReplyEvent::Kind> kinds_so_far_;
  /// Set within a message to a tool.
  std::optional<CallExtractor> extractor_;
};

}  // namespace

std::unique_ptr<TextReader> message_reader(CallReading calls,
                                           const std::function<bool(std::string_view)>& has_token) {
  return std::make_unique<MessageReader>(std::move(calls), has_token);
}

}  // namespace trivet
