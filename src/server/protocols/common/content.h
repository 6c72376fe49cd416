// Reads a message's role and content, which OpenAI's and Anthropic's APIs write nearly alike.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "chat/request.h"
#include "text/json/fields.h"

namespace trivet {

/// The first of these members that has any text. A value that is not a string counts as its JSON.
std::string text_under(const Json& object, std::initializer_list<const char*> keys);

Role read_role(const Fields& message);

/// Appends one part, such as {"type": "text", "text": "Hi"}, to the message's content or reasoning. A part of
/// an unknown type is shown to the model as JSON.
void read_content_part(const Json& part, Message& message);
/// Likewise for a string or a list of parts.
void read_content(const Json& content, Message& message);

/// Whether the last message is one that the user has just written. After a tool's result it is not, since
/// agents pass on the tool's images there.
bool ends_with_new_message(const std::vector<Message>& messages);

/// In such a message, refuses audio, video and files, so that the user learns that the model cannot get them,
/// and sets MessageImage::new_field. Elsewhere a note replaces them. `messages` was read from the list `key`.
void check_new_media(const Fields& body, std::string_view key, std::vector<Message>& messages);

}  // namespace trivet
