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

/// What the model reads in place of an image, audio or a file.
std::string media_note(std::string_view type);

/// Refuses media in the user's newest message, so that they learn that the model cannot see it. Elsewhere a
/// note replaces it, also after a tool's result, where agents pass on the tool's images. `messages` was read
/// from the list `key`.
void refuse_new_media(const Fields& body, std::string_view key, const std::vector<Message>& messages);

}  // namespace trivet
