#include "chat/dialects/tagged_value.h"

#include <utility>

namespace trivet {

std::optional<std::string_view> ArgumentTags::take_name(Cursor& in) const {
  if (!in.expect(frame.call_open)) return std::nullopt;
  return in.take_name([&] {
    if (!name_close.empty()) return in.skip(name_close) || in.is_at(key_open);
    return in.is_at(key_open) || in.is_at(frame.call_close) || in.is_at(frame.block_close);
  });
}

std::optional<std::string_view> ArgumentTags::take_key(Cursor& in) const {
  const size_t start = in.position();
  const auto key =
      in.skip_repeated(key_open) ? in.take_name([&] { return in.skip(key_close); }) : std::nullopt;
  if (key) return bare_name(*key);
  in.seek(start);
  return std::nullopt;
}

ClosingTags ClosingTags::take(Cursor& in, const ArgumentTags& tags) {
  constexpr int kMaxTags = 8;
  ClosingTags closing{.end = in.position()};
  for (int count = 0, last_value_close = 0; count < kMaxTags; ++count) {
    const size_t start = in.position();
    if (in.skip(tags.value_close)) {
      ++closing.value_closes;
      closing.starts_with_value_close = closing.starts_with_value_close || count == 0;
      last_value_close = count;
      closing.end = in.position();
      continue;
    }
    const bool is_call_close = in.skip(tags.frame.call_close);
    if (!is_call_close && !in.skip(tags.frame.block_close)) break;
    closing.closes_call = true;
    closing.holds_proper_end |= last_value_close > 0 && (is_call_close || tags.frame.call_close.empty());
    closing.end = is_call_close ? in.position() : start;
  }
  return closing;
}

ValueScanner::ValueScanner(const ArgumentTags& tags, std::string_view key, size_t begin, bool is_exact,
                           bool follows_repair, IsNewKey is_new_key)
    : tags_(tags),
      key_(key),
      begin_(begin),
      end_(begin),
      is_exact_(is_exact),
      follows_repair_(follows_repair),
      is_new_key_(std::move(is_new_key)) {}

Parsing ValueScanner::step(Cursor& in) {
  const size_t start = in.position();
  const int byte = in.peek();
  if (byte == Cursor::kEnd) return in.is_starved() ? Parsing::Going : fall_back(in);
  if (byte == '<') {
    const Parsing progress = is_exact_ ? read_exact_tag(in) : read_tag(in);
    if (progress != Parsing::Going || in.is_starved()) return progress;
  }
  in.seek(start + 1);
  if (!doubtful_end_) end_ = start + 1;
  return Parsing::Going;
}

/// Follows the grammar exactly: the closing tag ends the value only if another tag follows it.
Parsing ValueScanner::read_exact_tag(Cursor& in) {
  const size_t start = in.position();
  if (!in.skip(tags_.value_close)) return Parsing::Going;
  const size_t tags_end = in.position();
  for (int i = 0; i < 2 && in.peek() == '\n'; ++i) in.advance();
  return in.peek() == '<' ? finish(in, start, tags_end, false, false) : Parsing::Going;
}

Parsing ValueScanner::read_tag(Cursor& in) {
  const size_t start = in.position();
  if (!quoted_call_close_.empty()) {
    if (in.skip(quoted_call_close_)) quoted_call_close_ = "";
    return Parsing::Going;
  }
  const bool starts_line = !tags_.is_padded || start == begin_ || in.between(start - 1, start) == "\n";
  // A value is sometimes closed by a tag with the name of its key.
  const bool is_misnamed = !has_element_of_key_ && in.skip("</" + key_ + ">");
  const ClosingTags closing = ClosingTags::take(in, tags_);
  if (is_misnamed && closing.value_closes > 0) return Parsing::Going;
  if (in.position() == start) return read_opening_tag(in, starts_line);
  return read_closing_tags(in, start, closing, starts_line);
}

Parsing ValueScanner::read_opening_tag(Cursor& in, bool starts_line) {
  const size_t start = in.position();
  const bool has_block = in.skip(tags_.frame.block_open);
  const bool opens_call = (has_block || !tags_.frame.call_open.empty()) && take_call_opening(in);
  in.seek(start);
  const std::optional<std::string_view> key = tags_.take_key(in);
  in.seek(start);
  const bool opens_argument = in.is_at(tags_.key_open.substr(0, tags_.key_open.find_first_of(" =")));
  const bool opens_element = in.is_at("<" + key_);
  if (in.is_starved()) return Parsing::Going;

  if (opens_call) {
    if (doubtful_end_) return fall_back(in);
    quoted_call_close_ = has_block ? tags_.frame.block_close : tags_.frame.call_close;
    has_quoted_call_ = true;
  } else if (key && starts_line && !doubtful_end_ && is_new_key_(*key)) {
    // The value's closing tag is missing, unless the value is about such tags.
    return has_stray_close_ || has_quoted_call_ ? Parsing::Malformed : finish(in, start, start, false, true);
  }
  open_tags_ += opens_argument ? 1 : 0;
  has_element_of_key_ = has_element_of_key_ || opens_element;
  return Parsing::Going;
}

Parsing ValueScanner::read_closing_tags(Cursor& in, size_t start, const ClosingTags& closing,
                                        bool starts_line) {
  const Follower follower = look_past(in);
  if (in.is_starved()) return Parsing::Going;

  if (!closing.starts_with_value_close) {
    // The value's closing tag is missing, or swapped with the next tag.
    const bool is_swapped = closing.value_closes > 0;
    const bool is_sure = !has_stray_close_ && !has_quoted_call_ && !closing.holds_proper_end;
    if (is_sure && follower == Follower::NewKey && !is_swapped)
      return finish(in, start, in.position(), false, true);
    if (is_sure && follower == Follower::CallOrEnd && closing.closes_call && !in.was_cut_short() &&
        (starts_line || !is_swapped)) {
      return finish(in, start, closing.end, true, true);
    }
    return Parsing::Going;
  }

  // Of two closing tags the first is the model's mistake, unless it stands within a line or closes what the
  // value opened.
  if (closing.value_closes == 1 || (starts_line && open_tags_ == 0)) {
    const bool has_next_key = follower == Follower::NewKey ||
                              (follower == Follower::OtherKey && !closing.closes_call && open_tags_ == 0);
    if (has_next_key) return finish(in, start, in.position(), false, false);
    if (follower == Follower::CallOrEnd && (closing.closes_call || !in.was_cut_short()))
      return finish(in, start, closing.end, true, !closing.closes_call);
    if (open_tags_ == 0 && !doubtful_end_) {
      if (closing.closes_call) doubtful_end_ = closing.end;
      // This may well be a further argument whose tag is garbled.
      if (!closing.closes_call && starts_line && follower == Follower::Tag) return Parsing::Malformed;
    }
  }
  if (open_tags_ == 0) has_stray_close_ = true;
  if (open_tags_ > 0) --open_tags_;
  return Parsing::Going;
}

bool ValueScanner::take_call_opening(Cursor& in) const {
  return tags_.take_name(in) &&
         (in.is_at(tags_.key_open) || in.is_at(tags_.frame.call_close) || in.is_at(tags_.frame.block_close));
}

ValueScanner::Follower ValueScanner::look_past(Cursor& in) const {
  const size_t start = in.position();
  const std::optional<std::string_view> key = tags_.take_key(in);
  in.seek(start);
  if (key) return is_new_key_(*key) ? Follower::NewKey : Follower::OtherKey;
  if (in.is_at_end() || in.is_at(tags_.frame.block_open) || in.is_at(tags_.frame.call_open))
    return Follower::CallOrEnd;
  return in.is_at("<") ? Follower::Tag : Follower::Text;
}

Parsing ValueScanner::finish(Cursor& in, size_t value_end, size_t tags_end, bool ends_call,
                             bool is_repaired) {
  // Ambiguous: this value and the previous one may be a single value that quotes an argument.
  if (follows_repair_ && has_stray_close_) return Parsing::Malformed;
  end_ = value_end;
  ends_call_ = ends_call;
  is_repaired_ = is_repaired;
  in.seek(tags_end);
  return Parsing::Done;
}

Parsing ValueScanner::fall_back(Cursor& in) {
  if (!doubtful_end_) return Parsing::Malformed;
  ends_call_ = true;
  in.seek(*doubtful_end_);
  return Parsing::Done;
}

}  // namespace trivet
