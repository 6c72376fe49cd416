#include <algorithm>
#include <iterator>
#include <set>
#include <utility>

#include "chat/prompt/history.h"

namespace trivet {
namespace {

/// Starts a text with its speaker's name, unless the client has done so.
void label_text(std::string& text, const std::string& speaker) {
  if (!speaker.empty() && !text.starts_with(speaker + ":")) text.insert(0, speaker + ": ");
}

/// A lone assistant goes without its name, since a model would start its replies with that label too.
void label_speakers(History& history) {
  std::set<std::string> assistants;
  for (const Message& message : history) {
    if (message.role == Role::Assistant && !message.name.empty()) assistants.insert(message.name);
  }
  for (Message& message : history) {
    const bool is_assistant = message.role == Role::Assistant;
    if (message.role != Role::Tool && (!is_assistant || (assistants.size() > 1 && !message.content.empty())))
      label_text(message.content, message.name);
  }
}

void demote_system_messages(History& history, Mends mends) {
  bool is_late = false;
  for (Message& message : history) {
    if (message.role != Role::System) {
      is_late = true;
    } else if (mends.has(Mend::SystemAsUser) || (is_late && mends.has(Mend::LateSystemAsUser))) {
      message.role = Role::User;
    }
  }
}

bool must_merge(const Message& earlier, const Message& later, Mends mends) {
  if (earlier.role != later.role || later.role == Role::Tool || !earlier.calls.empty()) return false;
  if (later.role == Role::Assistant) return mends.has(Mend::MergeReplies);
  return mends.has(later.role == Role::User ? Mend::MergeUsers : Mend::MergeSystems);
}

/// `speaker` has written the end of `merged`. Where another follows, the text says who wrote what.
void merge_into(Message& merged, const std::string& speaker, Message later) {
  if (later.name != speaker) {
    label_text(merged.content, std::exchange(merged.name, ""));
    const char* const role = later.role == Role::User     ? "user"
                             : later.role == Role::System ? "system"
                                                          : "assistant";
    if (!later.content.empty()) label_text(later.content, later.name.empty() ? role : later.name);
  }
  append_paragraph(merged.content, later.content);
  append_paragraph(merged.reasoning, later.reasoning);
  merged.calls = std::move(later.calls);
}

bool is_user(const Message& message) { return message.role == Role::User; }

/// Where Mistral NeMo's template puts it itself while the user speaks last.
void move_system_to_last_user(History& history) {
  const auto user = std::find_if(history.rbegin(), history.rend(), is_user);
  if (history.front().role != Role::System || user == history.rbegin() || user == history.rend()) return;
  user->content.insert(0, history.front().content + "\n\n");
  history.erase(history.begin());
}

}  // namespace

History merge_turns(History history, Mends mends) {
  if (mends.has(Mend::DropEmptyReplies)) {
    std::erase_if(history, [](const Message& message) {
      return message.role == Role::Assistant && message.content.empty() && message.calls.empty();
    });
  }
  if (mends.has(Mend::LabelSpeakers)) label_speakers(history);
  demote_system_messages(history, mends);

  History merged;
  std::string speaker;
  for (Message& message : history) {
    const std::string previous = std::exchange(speaker, message.name);
    if (!merged.empty() && must_merge(merged.back(), message, mends)) {
      merge_into(merged.back(), previous, std::move(message));
    } else {
      merged.push_back(std::move(message));
    }
  }
  return merged;
}

History fill_turns(History history, Mends mends) {
  const auto first = std::ranges::find_if(history, [](const Message& m) { return m.role != Role::System; });
  const bool lacks_user = std::ranges::none_of(history, is_user);
  if ((mends.has(Mend::UserFirst) && (lacks_user || !is_user(*first))) ||
      (mends.has(Mend::UserSomewhere) && lacks_user) || history.empty()) {
    history.insert(first, {Role::User});
  }

  History filled;
  for (Message& message : history) {
    const bool interrupts = is_user(message) && !filled.empty() &&
                            (filled.back().role == Role::Tool || !filled.back().calls.empty());
    // Not empty, which some of these templates refuse.
    if (interrupts && mends.has(Mend::ReplyBeforeUser)) filled.push_back({Role::Assistant, "..."});
    filled.push_back(std::move(message));
  }
  if (mends.has(Mend::SystemInLastUser)) move_system_to_last_user(filled);
  return filled;
}

}  // namespace trivet
