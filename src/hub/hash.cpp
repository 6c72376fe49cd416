#include "hub/hash.h"

#include <openssl/evp.h>

#include <algorithm>
#include <array>
#include <memory>
#include <vector>

#include "base/fail.h"
#include "base/os/input_file.h"

namespace trivet::hub {
namespace {

class Digest {
 public:
  explicit Digest(const EVP_MD* kind) {
    check(context_ ? EVP_DigestInit_ex(context_.get(), kind, nullptr) : 0);
  }

  void add(std::span<const std::byte> bytes) {
    check(EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size()));
  }

  std::string hexadecimal() {
    std::array<unsigned char, EVP_MAX_MD_SIZE> bytes{};
    unsigned size = 0;
    check(EVP_DigestFinal_ex(context_.get(), bytes.data(), &size));
    std::string digits;
    for (const unsigned char byte : std::span(bytes).first(size)) digits += fmt::format("{:02x}", byte);
    return digits;
  }

 private:
  static void check(int result) {
    if (result != 1) fail("OpenSSL could not compute a hash");
  }

  std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context_{EVP_MD_CTX_new(), &EVP_MD_CTX_free};
};

}  // namespace

bool has_hash(const std::filesystem::path& path, std::string_view hash, const Progress& progress) {
  constexpr size_t kChunkBytes = size_t{1} << 20;
  const InputFile file(path);
  Digest digest(hash.size() == kSha1Digits ? EVP_sha1() : EVP_sha256());
  if (hash.size() == kSha1Digits) {
    const std::string git_header = fmt::format("blob {}{}", file.size(), '\0');
    digest.add(std::as_bytes(std::span(git_header)));
  }
  std::vector<std::byte> chunk;
  for (uint64_t done = 0; done < file.size();) {
    chunk.resize(std::min<uint64_t>(kChunkBytes, file.size() - done));
    file.read(done, chunk);
    digest.add(chunk);
    done += chunk.size();
    if (progress) progress("checking the download", done, file.size());
  }
  return digest.hexadecimal() == hash;
}

std::string sha256(std::string_view text) {
  Digest digest(EVP_sha256());
  digest.add(std::as_bytes(std::span(text)));
  return digest.hexadecimal();
}

}  // namespace trivet::hub
