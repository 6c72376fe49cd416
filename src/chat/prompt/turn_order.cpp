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

/// A single assistant gets no label, since the model would start its replies with that label too.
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

void demote_system_messages(History& history, Fixups fixups) {
  bool is_late = false;
  for (Message& message : history) {
    if (message.role != Role::System) {
      is_late = true;
    } else if (fixups.has(Fixup::SystemAsUser) || (is_late && fixups.has(Fixup::LateSystemAsUser))) {
      message.role = Role::User;
    }
  }
}

bool must_merge(const Message& earlier, const Message& later, Fixups fixups) {
  if (earlier.role != later.role || later.role == Role::Tool || !earlier.calls.empty()) return false;
  if (later.role == Role::Assistant) return fixups.has(Fixup::MergeReplies);
  return fixups.has(later.role == Role::User ? Fixup::MergeUsers : Fixup::MergeSystems);
}

/// Appends `later` to `merged`, whose last part is by `speaker`. If the speakers differ, both are labelled.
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

/// Moves the system text into the last user message. Mistral NeMo's template does so itself, but only if that
/// message ends the chat.
void move_system_to_last_user(History& history) {
  const auto user = std::find_if(history.rbegin(), history.rend(), is_user);
  if (history.front().role != Role::System || user == history.rbegin() || user == history.rend()) return;
  user->content.insert(0, history.front().content + "\n\n");
  history.erase(history.begin());
}

}  // namespace

History merge_turns(History history, Fixups fixups) {
  if (fixups.has(Fixup::DropEmptyReplies)) {
    std::erase_if(history, [](const Message& message) {
      return message.role == Role::Assistant && message.content.empty() && message.calls.empty();
    });
  }
  if (fixups.has(Fixup::LabelSpeakers)) label_speakers(history);
  demote_system_messages(history, fixups);

  History merged;
  std::string speaker;
  for (Message& message : history) {
    const std::string previous = std::exchange(speaker, message.name);
    if (!merged.empty() && must_merge(merged.back(), message, fixups)) {
      merge_into(merged.back(), previous, std::move(message));
    } else {
      merged.push_back(std::move(message));
    }
  }
  return merged;
}

History fill_turns(History history, Fixups fixups) {
  const auto first = std::ranges::find_if(history, [](const Message& m) { return m.role != Role::System; });
  const bool lacks_user = std::ranges::none_of(history, is_user);
  if ((fixups.has(Fixup::UserFirst) && (lacks_user || !is_user(*first))) ||
      (fixups.has(Fixup::UserSomewhere) && lacks_user) || history.empty()) {
    history.insert(first, {Role::User});
  }

  History filled;
  for (Message& message : history) {
    const bool interrupts = is_user(message) && !filled.empty() &&
                            (filled.back().role == Role::Tool || !filled.back().calls.empty());
    // Not empty, which some of these templates refuse.
    if (interrupts && fixups.has(Fixup::ReplyBeforeUser)) filled.push_back({Role::Assistant, "..."});
    filled.push_back(std::move(message));
  }
  if (fixups.has(Fixup::SystemInLastUser)) move_system_to_last_user(filled);
  return filled;
}

}  // namespace trivet
