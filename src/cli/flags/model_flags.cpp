#include "cli/flags/model_flags.h"

#include "base/fail.h"
#include "base/os/environment.h"
#include "cli/flags/single_dash.h"
#include "cli/terminal/progress_bar.h"
#include "hub/settings.h"
#include "serving/fetch_model.h"

namespace trivet {
namespace {

/// Whether `text` is a path that exists, or is written as only a path can be.
bool means_path(const std::string& text) {
  std::error_code unreachable;
  return exists(std::filesystem::symlink_status(text, unreachable)) || text.find_first_of("/.~") == 0 ||
         (text.ends_with(".gguf") && text.find(':') == std::string::npos);
}

/// A mistyped path is not sent to the hub.
bool may_be_on_hub(const std::string& text) {
  std::error_code unreachable;
  if (means_path(text) || !hub::Request::split(text).is_valid() ||
      std::filesystem::is_directory(text.substr(0, text.find('/')), unreachable)) {
    return false;
  }
  try {
    find_local_model(text);
    return false;
  } catch (const UnknownModel& unknown) {
    return !unknown.is_ambiguous();
  }
}

Progress download_progress() {
  return hub::is_switched_on("HF_HUB_DISABLE_PROGRESS_BARS") ? Progress() : progress_bar();
}

}  // namespace

std::filesystem::path locate_model(const std::string& text) {
  if (means_path(text)) return text;
  try {
    const LocalModel model = find_local_model(text);
    if (!model.note.empty()) log_info("note: " + model.note);
    return model.path;
  } catch (const UnknownModel& unknown) {
    if (unknown.is_ambiguous()) throw;
    fail("{} does not exist as a file or a folder, and {}", text, unknown.what());
  }
}

void ModelFlags::add_to(CLI::App& command) {
  add_to(command, {.path = "-m,--model",
                   .path_help = "A GGUF file, a Hugging Face folder, or a name from 'trivet list'",
                   .repository = "--hf,--hf-repo",
                   .repository_help = "A model on Hugging Face, downloaded on first use"});
  command.add_option("MODEL", model_, "As -m; an OWNER/NAME that is not on this machine is downloaded")
      ->type_name("")
      ->excludes("--model", "--hf-repo");
  add_hub_flags(command);
  command.get_option("--hf-file")->needs("--hf-repo");
}

void ModelFlags::add_to(CLI::App& command, const Spelling& flags) {
  CLI::Option* path = command.add_option(flags.path, path_, flags.path_help)->type_name("PATH");
  command.add_option(flags.repository, repository_, flags.repository_help)
      ->type_name("REPO[:QUANT]")
      ->excludes(path);
}

void ModelFlags::add_for_download(CLI::App& command) {
  CLI::Option* name = command.add_option("NAME", repository_, "OWNER/NAME[@REVISION][:QUANT]")->type_name("");
  command.add_option("--hf,--hf-repo", repository_)->group(kNotInHelp)->excludes(name);
  add_hub_flags(command);
}

void ModelFlags::add_hub_flags(CLI::App& command) {
  command.add_option("--hff,--hf-file", file_)->group(kNotInHelp);
  command
      .add_option_function<std::string>(
          "--hft,--hf-token",
          [](const std::string& token) { set_environment_variable("HF_TOKEN", token.c_str()); })
      ->group(kNotInHelp);
  command.add_flag_callback("--offline", [] { set_environment_variable("HF_HUB_OFFLINE", "1"); })
      ->group(kNotInHelp);
}

std::optional<hub::Request> ModelFlags::hub_request() const {
  if (!model_.empty() && may_be_on_hub(model_)) return hub::Request::parse(model_);
  if (repository_.empty()) return std::nullopt;
  hub::Request request = hub::Request::parse(repository_);
  // A file's name may stand for the QUANT.
  if (!file_.empty()) request.quant = file_;
  return request;
}

std::filesystem::path ModelFlags::resolve(WithTower with_tower) const {
  if (!is_given())
    throw CLI::ValidationError(
        "name a model, with -m PATH or -hf REPO[:QUANT], or by a name from 'trivet list'");
  if (const auto request = hub_request())
    return fetch_model(*request, download_progress(), HubFailure::UsesCache, with_tower);
  return locate_model(path_or_name());
}

LocalModel ModelFlags::pull() const {
  if (!is_given()) throw CLI::ValidationError("name a model on Hugging Face, as OWNER/NAME[:QUANT]");
  return pull_model(hub_request().value().text(), download_progress());
}

std::string ModelFlags::name() const {
  if (!repository_.empty()) return repository_;
  if (!means_path(path_or_name())) return path_or_name();
  return (std::filesystem::absolute(path_or_name()) / "").lexically_normal().parent_path().filename();
}

}  // namespace trivet
