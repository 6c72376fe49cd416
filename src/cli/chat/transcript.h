#pragma once

#include <optional>
#include <string>
#include <vector>

#include "chat/request.h"

namespace trivet {

struct Attachment {
  std::string name;
  std::string text;
  /// A data URL, if the file is an image. It then has no text.
  std::string image;
};

/// A message of the user or of the assistant.
struct Turn {
  Role role = Role::User;
  std::string content;
  std::string reasoning;
  std::vector<Attachment> attachments;
};

/// All that was said in a chat, whether or not it fits in the context. Roles need not alternate.
struct Transcript {
  std::optional<std::string> system;
  std::vector<Turn> turns;
};

}  // namespace trivet
