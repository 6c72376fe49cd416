#include "server/protocols/common/content.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <span>
#include <utility>

#include "base/ascii.h"
#include "chat/prompt/images.h"
#include "text/json/client_json.h"

namespace trivet {
namespace {

constexpr std::array<std::pair<std::string_view, Role>, 11> kRoleNames{{{"system", Role::System},
                                                                        {"developer", Role::System},
                                                                        {"user", Role::User},
                                                                        {"human", Role::User},
                                                                        {"assistant", Role::Assistant},
                                                                        {"ai", Role::Assistant},
                                                                        {"model", Role::Assistant},
                                                                        {"tool", Role::Tool},
                                                                        {"function", Role::Tool},
                                                                        {"observation", Role::Tool},
                                                                        {"ipython", Role::Tool}}};
constexpr std::array<std::string_view, 4> kTextParts{"text", "input_text", "output_text", "refusal"};
constexpr std::array<std::string_view, 3> kImageParts{"image_url", "image", "input_image"};
constexpr std::array<std::string_view, 8> kOtherMediaParts{
    "input_audio", "audio_url", "audio", "video_url", "video", "file", "input_file", "document"};

/// A string as it is, null as nothing, and any other value as JSON.
std::string as_text(const Json& value) {
  return value.is_string() ? value.get<std::string>() : value.is_null() ? "" : verbatim_json_text(value);
}

/// Anthropic's documents are PDF files, or else text.
bool is_text_document(const Json& part) {
  if (text_under(part, {"type"}) != "document" || !part.contains("source")) return false;
  const std::string source = text_under(part["source"], {"type"});
  return source == "text" || source == "content";
}

bool is_image_part(const Json& part) {
  return std::ranges::count(kImageParts, text_under(part, {"type"})) > 0;
}

bool is_media_part(const Json& part) {
  return is_image_part(part) ||
         (std::ranges::count(kOtherMediaParts, text_under(part, {"type"})) > 0 && !is_text_document(part));
}

/// OpenAI's chats and Anthropic have an inner object for the URL or the data.
std::string image_url_of(const Json& part) {
  for (const char* key : {"image_url", "source"}) {
    if (part.contains(key) && part[key].is_object()) return text_under(part[key], {"url", "data"});
  }
  return text_under(part, {"image_url", "image", "url", "data"});
}

bool is_text_part(const Json& part) {
  const std::string type = text_under(part, {"type"});
  if (type.empty()) return part.is_string() || (part.size() == 1 && part.contains("text"));
  return std::ranges::count(kTextParts, type) > 0 && (part.contains("text") || part.contains("refusal"));
}

/// Claude Code starts its system prompt with a line for Anthropic's accounts, also through gateways to other
/// protocols. It changes from request to request, so that no prompt would ever be found in the cache.
std::string_view without_billing_line(std::string_view text) {
  if (!text.starts_with("x-anthropic-billing-header:")) return text;
  return text.substr(std::min(text.find_first_not_of('\n', text.find('\n')), text.size()));
}

void read_text_document(const Json& document, Message& message) {
  for (const char* key : {"title", "context"})
    append_paragraph(message.content, text_under(document, {key}), "\n");
  const Json& source = document["source"];
  append_paragraph(message.content, text_under(source, {"data"}), "\n");
  if (source.contains("content")) read_content(source["content"], message);
}

}  // namespace

std::string text_under(const Json& object, std::initializer_list<const char*> keys) {
  for (const char* key : keys) {
    if (std::string text = object.contains(key) ? as_text(object[key]) : ""; !text.empty()) return text;
  }
  return "";
}

Role read_role(const Fields& message) {
  const std::string name = ascii_lower(message.text("role"));
  for (const auto& [known, role] : kRoleNames) {
    if (name == known) return role;
  }
  message.refuse("role", "must be system, developer, user, assistant, tool or function");
}

void read_content_part(const Json& part, Message& message) {
  const std::string type = text_under(part, {"type"});
  if (message.role == Role::Assistant && (type == "thinking" || type == "reasoning")) {
    append_paragraph(message.reasoning, text_under(part, {"thinking", "reasoning", "text"}), "\n");
  } else if (is_text_document(part)) {
    read_text_document(part, message);
  } else if (is_image_part(part)) {
    add_image(message, {image_url_of(part), type});
  } else if (is_media_part(part)) {
    append_paragraph(message.content, media_note(type), "\n");
  } else {
    const bool holds_text = part.is_object() && is_text_part(part);
    const std::string text = holds_text ? text_under(part, {"text", "refusal"}) : as_text(part);
    append_paragraph(message.content, message.role == Role::System ? without_billing_line(text) : text, "\n");
  }
}

void read_content(const Json& content, Message& message) {
  if (!content.is_array()) return read_content_part(content, message);
  // A tool may answer with a list of data, and not of parts.
  const bool is_data =
      message.role == Role::Tool && !content.empty() && std::ranges::none_of(content, [](const Json& part) {
        return part.is_object() && (is_text_part(part) || is_text_document(part) || is_media_part(part));
      });
  if (is_data) return read_content_part(content, message);
  for (const Json& part : content) read_content_part(part, message);
}

bool ends_with_new_message(const std::vector<Message>& messages) {
  const size_t last = messages.size() - 1;
  return messages[last].role == Role::User && (last == 0 || messages[last - 1].role != Role::Tool);
}

void check_new_media(const Fields& body, std::string_view key, std::vector<Message>& messages) {
  if (!ends_with_new_message(messages)) return;
  const std::span<MessageImage> images = messages.back().images;
  size_t seen = 0;
  const Fields message = body.item(key, body.list(key).size() - 1);
  const Json* content = message.find("content");
  for (size_t i = 0; content != nullptr && content->is_array() && i < content->size(); ++i) {
    if (!is_media_part((*content)[i])) continue;
    const Fields part = message.item("content", i);
    if (!is_image_part((*content)[i]))
      part.refuse("type", fmt::format("is '{}', but only text and images are supported", part.text("type")));
    if (seen < images.size()) images[seen++].new_field = part.path_of("type");
  }
}

}  // namespace trivet
