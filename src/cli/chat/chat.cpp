#include "cli/chat/chat.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "base/log.h"
#include "base/os/files.h"
#include "base/os/interrupt.h"
#include "base/os/output_file.h"
#include "cli/chat/chat_file.h"
#include "cli/flags/image_flags.h"
#include "cli/flags/prompt_file.h"
#include "cli/flags/template_flags.h"

namespace trivet {
namespace {

constexpr int kOwnerOnly = 0600;

/// A pipe or a device might never end, and Ctrl-C would then end the chat with it.
std::string read_regular_file(const std::filesystem::path& path, size_t most_bytes) {
  std::error_code ignored;
  if (std::filesystem::exists(path, ignored) && !std::filesystem::is_regular_file(path, ignored))
    fail("{} is not a regular file", path.string());
  return read_prompt_file(path == "-" ? "./-" : path.string(), most_bytes);
}

bool is_free_or_holds(const std::filesystem::path& path, const std::string& text) {
  std::error_code ignored;
  return !std::filesystem::exists(path, ignored) ||
         (std::filesystem::file_size(path, ignored) == text.size() && read_file(path) == text);
}

}  // namespace

Chat::Chat(ChatInput& input, ReplyPrinter& printer, const ChatFormat& format, ChatRequest opening)
    : input_(input),
      printer_(printer),
      window_(format, printer.context(), printer.max_tokens()),
      takes_images_(format.takes_images()),
      settings_(std::move(opening)) {
  if (!settings_.messages.empty()) transcript_.system = std::move(settings_.messages.front().content);
  settings_.messages.clear();
}

ChatRequest Chat::opening() const {
  ChatRequest request = settings_;
  if (transcript_.system) request.messages.push_back({.role = Role::System, .content = *transcript_.system});
  return request;
}

void Chat::answer(std::string text) {
  if (reply_to({.content = std::move(text), .attachments = attachments_}, transcript_.turns.size()))
    attachments_.clear();
}

void Chat::retry() {
  const size_t index = last_question();
  reply_to(transcript_.turns[index], index);
}

bool Chat::reply_to(Turn question, size_t kept) {
  const InterruptWatch watch;
  std::vector<Turn>& turns = transcript_.turns;
  FittedPrompt fitted = window_.fit(opening(), std::span(turns).first(kept), question);
  if (fitted.left_out > left_out_) {
    log_warning(
        fmt::format("the context of {} tokens is filling up, so the model no longer sees the {} oldest "
                    "messages; a larger -c keeps more",
                    printer_.context(), fitted.left_out));
  }
  Reply reply = printer_.print_reply(std::move(fitted.prepared), [&] {
    input_.read_ahead();
    return watch.interrupted();
  });
  if (watch.interrupted() && reply == Reply()) {
    log_info("The reply had not begun, so the chat is as it was before.");
    return false;
  }
  left_out_ = fitted.left_out;
  turns.resize(kept);
  turns.push_back(std::move(question));
  turns.push_back(
      {.role = Role::Assistant, .content = std::move(reply.answer), .reasoning = std::move(reply.reasoning)});
  return true;
}

size_t Chat::last_question() const {
  for (size_t index = transcript_.turns.size(); index-- > 0;) {
    if (transcript_.turns[index].role == Role::User) return index;
  }
  fail("the chat has no message yet");
}

void Chat::undo() {
  if (!std::exchange(attachments_, {}).empty()) return log_info("No file is attached any more.");
  transcript_.turns.resize(last_question());
  left_out_ = 0;
  log_info("Your last message and its reply are forgotten.");
}

void Chat::clear() {
  transcript_.turns.clear();
  attachments_.clear();
  left_out_ = 0;
  saved_text_.clear();
}

void Chat::attach(const std::filesystem::path& path) {
  const InterruptWatch watch;  // Ctrl-C then ends the reading of a slow PDF, and not the chat.
  if (is_image_file(path)) return attach_image(path);
  std::string text = read_regular_file(path, kMaxPromptBytes);
  if (text.find('\0') != std::string::npos)
    fail("{} is binary; attach text, a PDF or an image", path.string());
  if (text.empty()) fail("there is nothing to attach");
  add_attachment({path.filename().string(), std::move(text)});
}

void Chat::attach_image(const std::filesystem::path& path) {
  if (!takes_images_) fail("{} is an image, but no vision tower is loaded", path.string());
  add_attachment({.name = path.filename().string(), .image = read_image_file(path)});
}

void Chat::add_attachment(Attachment file) {
  Turn question{.attachments = attachments_};
  question.attachments.push_back(std::move(file));
  const size_t tokens = window_.fit(opening(), {}, question).prepared.prompt.size();
  attachments_ = std::move(question.attachments);
  log_info(fmt::format("{} goes with your next message, which has {} tokens so far. The context holds {}.",
                       attachments_.back().name, tokens, printer_.context()));
}

void Chat::set_reasoning(bool reasons) {
  settings_.variables = with_reasoning(settings_.variables, reasons);
  if (reasons && settings_.reasoning_effort == "none") settings_.reasoning_effort.clear();
  printer_.allow_reasoning(reasons);
  log_info(reasons ? "Reasoning is on." : "Reasoning is off.");
}

void Chat::save(const std::filesystem::path& path) {
  if (!is_free_or_holds(path, saved_text_))
    fail("{} exists, and holds something that saving would lose; choose another name", path.string());
  std::string text = format_chat_file(transcript_);
  write_file(path, text, kOwnerOnly);
  saved_text_ = std::move(text);
  log_info(fmt::format("Saved {} messages in {}.", transcript_.turns.size(), path.string()));
  if (!attachments_.empty()) log_info("note: files are saved only once a message has been sent with them");
}

void Chat::load(const std::filesystem::path& path, std::optional<size_t> number) {
  std::vector<Transcript> chats = parse_chat_file(read_regular_file(path, kMaxTextBytes), path.string());
  if (number ? *number < 1 || *number > chats.size() : chats.size() > 1)
    fail("{0} holds {1} chats; add a number from 1 to {1} to choose one", path.string(), chats.size());
  Transcript& chat = chats[number.value_or(1) - 1];
  clear();
  saved_text_ = format_chat_file(chat);
  if (!chat.system) chat.system = std::move(transcript_.system);
  transcript_ = std::move(chat);
  log_info(fmt::format("Loaded {} messages from {}.", transcript_.turns.size(), path.string()));
  // The last exchange shows where the chat stands.
  for (const Turn& turn : std::span(transcript_.turns).last(std::min<size_t>(transcript_.turns.size(), 2)))
    log_info(fmt::format("\n{}{}", turn.role == Role::User ? "> " : "", turn.content));
}

}  // namespace trivet
