#include "cli/flags/model_flags.h"

#include "base/os/environment.h"
#include "cli/flags/single_dash.h"
#include "cli/terminal/progress_bar.h"
#include "hub/settings.h"
#include "serving/fetch_model.h"

namespace trivet {

void ModelFlags::add_to(CLI::App& command) {
  add_to(command, {.path = "-m,--model",
                   .path_help = "A GGUF file or a Hugging Face folder",
                   .repository = "--hf,--hf-repo",
                   .repository_help = "A model on Hugging Face, downloaded on first use"});
  command.add_option("--hff,--hf-file", file_)->group(kNotInHelp)->needs("--hf-repo");
  command
      .add_option_function<std::string>(
          "--hft,--hf-token",
          [](const std::string& token) { set_environment_variable("HF_TOKEN", token.c_str()); })
      ->group(kNotInHelp);
  command.add_flag_callback("--offline", [] { set_environment_variable("HF_HUB_OFFLINE", "1"); })
      ->group(kNotInHelp);
}

void ModelFlags::add_to(CLI::App& command, const Spelling& flags) {
  CLI::Option* path = command.add_option(flags.path, path_, flags.path_help)->type_name("PATH");
  command.add_option(flags.repository, repository_, flags.repository_help)
      ->type_name("REPO[:QUANT]")
      ->excludes(path);
}

std::filesystem::path ModelFlags::resolve() const {
  if (!repository_.empty()) {
    const bool is_quiet = hub::is_switched_on("HF_HUB_DISABLE_PROGRESS_BARS");
    // A file's name may stand for the QUANT.
    const std::string request =
        file_.empty() ? repository_ : repository_.substr(0, repository_.find(':')) + ":" + file_;
    return fetch_model(request, is_quiet ? Progress() : progress_bar());
  }
  if (path_.empty()) throw CLI::ValidationError("name a model, with -m PATH or -hf REPO[:QUANT]");
  return path_;
}

std::string ModelFlags::name() const {
  if (!repository_.empty()) return repository_;
  return (std::filesystem::absolute(path_) / "").lexically_normal().parent_path().filename();
}

}  // namespace trivet
