#include "tools/quantize/overwriting.h"

#include <algorithm>
#include <array>
#include <string_view>
#include <vector>

#include "base/fail.h"
#include "files/reading/weight_file.h"

namespace trivet {
namespace {

namespace fs = std::filesystem;

/// The weights, and for a Hugging Face folder the settings, the tokenizer and the templates, even those that
/// only other programs read. An earlier output in the folder is not among them.
std::vector<fs::path> files_of(const ModelFile& model) {
  constexpr std::array<std::string_view, 6> kExtensions{".json",     ".jinja", ".model",
                                                        ".tiktoken", ".txt",   ".safetensors"};
  std::vector<fs::path> files{model.path};
  for (const auto& file : model.weight_files) files.push_back(file->input().path());
  for (const fs::path& folder : {model.path, model.path / "additional_chat_templates"}) {
    std::error_code not_a_folder;
    for (const auto& entry : fs::directory_iterator(folder, not_a_folder)) {
      if (std::ranges::find(kExtensions, entry.path().extension().string()) != kExtensions.end())
        files.push_back(entry.path());
    }
  }
  return files;
}

}  // namespace

void refuse_overwriting(const ModelFile& model, const fs::path& output) {
  std::error_code ignored;
  const auto is_output = [&](const fs::path& path) { return fs::equivalent(path, output, ignored); };
  if (std::ranges::any_of(files_of(model), is_output)) {
    fail("{} is the model that is being read; choose another name for the output", output.string());
  }
}

}  // namespace trivet
