#include "models/import/open_model.h"

#include "base/fail.h"
#include "files/gguf/split.h"
#include "files/reading/weight_file.h"
#include "files/vocabulary/repairs.h"
#include "models/families/registry.h"
#include "models/import/huggingface/folder.h"
#include "models/import/repairs.h"

namespace trivet {
namespace {

ModelFile read_gguf_model(const std::filesystem::path& path) {
  ModelFile model = read_gguf_parts(path);
  apply_repairs(model);
  const Architecture* architecture =
      find_architecture(model.metadata.get_or<std::string>("general.architecture", ""));
  repair_tokenizer(model.metadata, architecture != nullptr ? architecture->pre_tokenizer : "");
  return model;
}

}  // namespace

ModelFile open_model(const std::filesystem::path& path, void (*edit)(Tensor&)) {
  std::error_code error;
  const std::filesystem::file_status status = std::filesystem::status(path, error);
  if (status.type() == std::filesystem::file_type::not_found) {
    fail("{} does not exist; name a GGUF file or a Hugging Face folder, or download a model with -hf",
         path.string());
  }
  ModelFile model =
      std::filesystem::is_directory(status) ? read_hf_folder(path, edit) : read_gguf_model(path);
  const std::vector<bool> is_text = text_tokens(model.metadata);
  for (const auto& file : model.weight_files) file->set_text_tokens(is_text);
  return model;
}

}  // namespace trivet
