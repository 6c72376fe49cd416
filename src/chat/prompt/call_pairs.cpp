#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <iterator>
#include <map>
#include <set>
#include <span>
#include <utility>

#include "base/ascii.h"
#include "chat/prompt/history.h"

namespace trivet {
namespace {

bool is_result(const Message& message) { return message.role == Role::Tool; }

/// Pairs each unmatched result with the first unanswered call that has the same key.
void match_by(const std::vector<PastCall>& calls, std::span<Message> results, std::vector<Message*>& answers,
              const std::function<std::string(const PastCall&)>& key_of_call,
              const std::function<std::string(const Message&)>& key_of_result) {
  const std::set<const Message*> taken(answers.begin(), answers.end());
  std::multimap<std::string, size_t> open;
  for (size_t i = 0; i < calls.size(); ++i) {
    if (answers[i] == nullptr) open.emplace(key_of_call(calls[i]), i);
  }
  for (Message& result : results) {
    const std::string key = key_of_result(result);
    const auto call = open.lower_bound(key);
    if (key.empty() || taken.contains(&result) || call == open.end() || call->first != key) continue;
    answers[call->second] = &result;
    open.erase(call);
  }
}

/// For each call, its result or null. Where the client left ids out, the tool's name decides, and then the
/// order.
std::vector<Message*> match_results(const std::vector<PastCall>& calls, std::span<Message> results) {
  std::vector<Message*> answers(calls.size());
  const bool calls_have_ids =
      std::ranges::none_of(calls, [](const PastCall& call) { return call.id.empty(); });
  const auto lacks_id = [&](const Message& result) { return result.call_id.empty() || !calls_have_ids; };
  match_by(calls, results, answers, &PastCall::id, &Message::call_id);
  match_by(calls, results, answers, &PastCall::name,
           [&](const Message& result) { return lacks_id(result) ? result.name : ""; });
  match_by(
      calls, results, answers, [](const PastCall& /*call*/) { return "any"; },
      [&](const Message& result) { return lacks_id(result) ? "any" : ""; });
  return answers;
}

class CallPairer {
 public:
  explicit CallPairer(Fixups fixups) : fixups_(fixups) {}

  History pair(History history) && {
    for (auto next = history.begin(); next != history.end();) {
      Message message = std::move(*next++);
      if (is_result(message)) {
        add_orphan(std::move(message));
      } else if (message.calls.empty()) {
        paired_.push_back(std::move(message));
      } else {
        next = gather_calls(message, next, history.end());
        const auto end = std::find_if_not(next, history.end(), is_result);
        add_turn(std::move(message), std::span(std::exchange(next, end), end));
      }
    }
    return std::move(paired_);
  }

 private:
  /// Some clients make a message of each call and of the text, and send the results after all of them.
  History::iterator gather_calls(Message& message, History::iterator next, History::iterator end) {
    if (unanswered_replies_ > 0) {
      --unanswered_replies_;
      return next;
    }
    const auto last = std::find_if(next, end, [](const Message& m) { return m.role != Role::Assistant; });
    if (last == end || !is_result(*last)) {
      unanswered_replies_ = std::count_if(next, last, [](const Message& m) { return !m.calls.empty(); });
      return next;
    }
    for (; next != last; ++next) {
      append_paragraph(message.content, next->content);
      append_paragraph(message.reasoning, next->reasoning);
      std::ranges::move(next->calls, std::back_inserter(message.calls));
    }
    return last;
  }

  void add_turn(Message message, std::span<Message> results) {
    const std::vector<Message*> answers = match_results(message.calls, results);
    std::set<std::string> ids;
    for (PastCall& call : message.calls) {
      if (call.name.empty()) call.name = "unknown";
      names_[call.id] = call.name;
      call.id = normalized_id(ids.insert(call.id).second ? call.id : "", call.name);
    }
    const std::vector<PastCall> calls = message.calls;
    paired_.push_back(std::move(message));

    // A gap before a later result is always filled, or that result would seem to answer the wrong call.
    const std::set<const Message*> taken(answers.begin(), answers.end());
    size_t to_come = results.size();
    for (size_t i = 0; i < calls.size() && (to_come > 0 || fixups_.has(Fixup::FillResults)); ++i) {
      std::string content = answers[i] != nullptr ? std::move(answers[i]->content) : "(no result)";
      paired_.push_back(
          {.role = Role::Tool, .content = std::move(content), .name = calls[i].name, .call_id = calls[i].id});
      if (answers[i] != nullptr) --to_come;
    }
    for (Message& result : results) {
      if (!taken.contains(&result)) add_orphan(std::move(result));
    }
  }

  /// Adds a result whose call is not in the preceding message.
  void add_orphan(Message result) {
    if (result.name.empty() && !result.call_id.empty()) result.name = names_[result.call_id];
    result.call_id = normalized_id(result.call_id, result.name);
    paired_.push_back(fixups_.has(Fixup::OrphansAsText) ? result_as_text(std::move(result))
                                                        : std::move(result));
  }

  std::string normalized_id(const std::string& id, const std::string& name) {
    const size_t number = id_count_++;
    if (fixups_.has(Fixup::NamedIds)) return fmt::format("functions.{}:{}", name, number);
    const bool has_nine = id.size() == 9 && std::ranges::all_of(id, is_ascii_alphanumeric);
    const bool is_good = fixups_.has(Fixup::NineCharacterIds) ? has_nine : !id.empty();
    return is_good ? id : fmt::format("call{:05}", number % 100'000);
  }

  Fixups fixups_;
  History paired_;
  /// The tool name of each call so far, by the client's id.
  std::map<std::string, std::string> names_;
  size_t id_count_ = 0;
  /// How many of the coming messages with calls are known to have no results, which saves looking again.
  ptrdiff_t unanswered_replies_ = 0;
};

}  // namespace

History pair_calls(History history, Fixups fixups) { return CallPairer(fixups).pair(std::move(history)); }

}  // namespace trivet
