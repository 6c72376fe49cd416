#include "cli/chat/chat_file.h"

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <nlohmann/json.hpp>
#include <utility>

#include "base/fail.h"
#include "base/printable.h"
#include "text/json/client_json.h"
#include "text/json/fields.h"

namespace trivet {
namespace {

constexpr const char* kChatFileFormat = "trivet.chat";
constexpr int kChatFileVersion = 2;
/// A file with images has this version, so that an earlier release refuses it and loses none.
constexpr int kVersionWithImages = 3;

/// A misspelt member would otherwise be lost unseen.
void refuse_other_members(const Json& object, const Fields& fields,
                          std::initializer_list<std::string_view> known) {
  for (const auto& member : object.items()) {
    if (std::ranges::count(known, member.key()) == 0 && !member.value().is_null())
      fields.refuse(printable(member.key()), "is not a field of a saved chat");
  }
}

/// Reads each object of a list, which may have only the `known` members.
template <class Read>
auto read_objects(const Fields& parent, std::string_view key, std::initializer_list<std::string_view> known,
                  const Read& read) {
  std::vector<decltype(read(parent))> items;
  for (const Json& object : parent.list(key)) {
    const Fields fields = parent.item(key, items.size());
    refuse_other_members(object, fields, known);
    items.push_back(read(fields));
  }
  return items;
}

Attachment read_attachment(const Fields& fields) {
  if (fields.find("image") == nullptr) return {fields.text("name"), fields.text("text")};
  if (!fields.text("image").starts_with("data:image/")) fields.refuse("image", "must be a data URL");
  if (!fields.text("text", "").empty()) fields.refuse("text", "cannot stand beside 'image'");
  return {.name = fields.text("name"), .image = fields.text("image")};
}

Turn read_turn(const Fields& fields) {
  const std::string role = fields.text("role");
  if (role != "user" && role != "assistant") fields.refuse("role", R"(must be "user" or "assistant")");
  return {.role = role == "user" ? Role::User : Role::Assistant,
          .content = fields.text("content"),
          .reasoning = fields.text("reasoning", ""),
          .attachments = read_objects(fields, "attachments", {"name", "text", "image"}, read_attachment)};
}

Transcript read_transcript(const Fields& fields) {
  Transcript chat;
  if (std::string system = fields.text("system", ""); !system.empty()) chat.system = std::move(system);
  fields.required("messages");
  // Those after "attachments" are the page's notes on a reply.
  chat.turns = read_objects(
      fields, "messages",
      {"role", "content", "reasoning", "attachments", "model", "note", "error", "tokens", "left_out"},
      read_turn);
  return chat;
}

}  // namespace

std::string format_chat_file(const Transcript& chat) {
  Json saved = Json::object();
  int version = kChatFileVersion;
  if (chat.system) saved["system"] = *chat.system;
  Json& messages = saved["messages"] = Json::array();
  for (const Turn& turn : chat.turns) {
    Json message{{"role", turn.role == Role::User ? "user" : "assistant"}, {"content", turn.content}};
    if (!turn.reasoning.empty()) message["reasoning"] = turn.reasoning;
    for (const auto& [name, text, image] : turn.attachments) {
      message["attachments"].push_back(
          {{"name", name}, {image.empty() ? "text" : "image", image.empty() ? text : image}});
      if (!image.empty()) version = kVersionWithImages;
    }
    messages.push_back(std::move(message));
  }
  const Json file{{"format", kChatFileFormat}, {"version", version}, {"chats", Json::array({saved})}};
  return file.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

std::vector<Transcript> parse_chat_file(std::string_view text, const std::string& name) try {
  // A browser may have cut a text within a surrogate pair.
  const Json json = parse_json(sanitize_json_text(text));
  if (!json.contains("format") || json["format"] != kChatFileFormat)
    fail(R"(it lacks "format": "{}"; to add a file to a message, use /read)", kChatFileFormat);
  const Fields file(json, "");
  if (file.required("version") != kChatFileVersion && file.required("version") != kVersionWithImages)
    file.refuse("version", fmt::format("must be {} or {}; a later one needs a newer Trivet", kChatFileVersion,
                                       kVersionWithImages));
  refuse_other_members(json, file, {"format", "version", "chats"});
  if (file.list("chats").empty()) file.refuse("chats", "is missing or empty");
  return read_objects(file, "chats",
                      {"system", "messages", "title", "updated", "model", "thinking", "sampling"},
                      read_transcript);
} catch (const Error& error) {
  fail("{} is not a saved chat: {}", name, error.what());
}

}  // namespace trivet
