#include "image/data_url.h"

#include <openssl/evp.h>

#include <memory>

#include "base/arithmetic.h"
#include "base/fail.h"
#include "image/decode.h"

namespace trivet {
namespace {

constexpr std::string_view kDataScheme = "data:";

const unsigned char* as_input(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

}  // namespace

bool is_image_link(std::string_view text) {
  return !text.starts_with(kDataScheme) && text.find(':') != std::string_view::npos;
}

std::string read_data_url(std::string_view text) {
  if (text.starts_with(kDataScheme)) text.remove_prefix(text.find(',') + 1);
  const std::unique_ptr<EVP_ENCODE_CTX, decltype(&EVP_ENCODE_CTX_free)> state(EVP_ENCODE_CTX_new(),
                                                                              &EVP_ENCODE_CTX_free);
  if (state == nullptr) throw std::bad_alloc();
  std::string file(ceil_div(text.size(), 4) * 3, '\0');
  auto* const out = reinterpret_cast<unsigned char*>(file.data());
  int bytes = 0;
  int last_bytes = 0;
  EVP_DecodeInit(state.get());
  if (EVP_DecodeUpdate(state.get(), out, &bytes, as_input(text), static_cast<int>(text.size())) < 0 ||
      EVP_DecodeFinal(state.get(), out + bytes, &last_bytes) < 0)
    fail("it is not in Base64; send the file's content, and not its name");
  file.resize(bytes + last_bytes);
  return file;
}

std::string to_data_url(std::string_view file) {
  std::string url = fmt::format("{}{};base64,", kDataScheme, image_media_type(file));
  const size_t start = url.size();
  url.resize(start + ceil_div(file.size(), 3) * 4);
  EVP_EncodeBlock(reinterpret_cast<unsigned char*>(&url[start]), as_input(file),
                  static_cast<int>(file.size()));
  return url;
}

}  // namespace trivet
