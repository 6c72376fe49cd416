// Images within JSON, as clients and stored chats have them.
#pragma once

#include <string>
#include <string_view>

namespace trivet {

/// Whether a text is a URL that names an image elsewhere, and so is neither a data URL nor bare Base64.
bool is_image_link(std::string_view text);

/// The file in a data URL, or in bare Base64. The error starts with "it", as those of image/decode.h do.
std::string read_data_url(std::string_view text);

std::string to_data_url(std::string_view file);

}  // namespace trivet
