#include "files/reading/damage.h"

#include <algorithm>
#include <array>

#include "base/fail.h"

namespace trivet {
namespace {

struct WrongFileKind {
  std::string_view start;
  std::string_view what_and_remedy;
};

constexpr std::string_view kWebPage = "a web page, not a model; download the file itself, or use -hf";
constexpr std::string_view kOldGgml = "in the old GGML format; get a GGUF file of this model";

constexpr std::array kWrongFileKinds{
    WrongFileKind{"<!DOCTYPE", kWebPage},
    WrongFileKind{"<!doctype", kWebPage},
    WrongFileKind{"<html", kWebPage},
    WrongFileKind{"version https://git-lfs",
                  "a Git LFS pointer, not the model; run 'git lfs pull', or use -hf"},
    WrongFileKind{"PK\x03\x04",
                  "a zip archive or a PyTorch checkpoint; get the model as GGUF or safetensors"},
    WrongFileKind{"lmgg", kOldGgml},
    WrongFileKind{"fmgg", kOldGgml},
    WrongFileKind{"tjgg", kOldGgml},
};

}  // namespace

void fail_damaged(const std::filesystem::path& path, std::string_view fault) {
  fail("{} is damaged: {}; download or convert it again", path.string(), fault);
}

void fail_truncated(const std::filesystem::path& path, uint64_t size, std::string_view lost) {
  fail("{} is truncated: it ends after {} bytes, before the end of {}; download it again", path.string(),
       size, lost);
}

void reject_wrong_file_kind(const std::filesystem::path& path, std::span<const std::byte> bytes) {
  if (bytes.empty()) fail("{} is empty; download it again", path.string());
  std::string_view start(reinterpret_cast<const char*>(bytes.data()), std::min<size_t>(bytes.size(), 256));
  start.remove_prefix(std::min(start.find_first_not_of(" \r\n"), start.size()));
  for (const WrongFileKind& kind : kWrongFileKinds) {
    if (start.starts_with(kind.start)) fail("{} is {}", path.string(), kind.what_and_remedy);
  }
}

}  // namespace trivet
