#include "cli/flags/image_flags.h"

#include "base/fail.h"
#include "base/log.h"
#include "base/os/input_stream.h"
#include "cli/flags/single_dash.h"
#include "image/data_url.h"
#include "image/decode.h"
#include "models/vision/tower.h"

namespace trivet {
namespace {

constexpr size_t kMaxImageFileBytes = size_t{256} << 20;

}  // namespace

void add_tower_flags(CLI::App& command, TowerOptions& tower, EngineOptions& engine) {
  command
      .add_option_function<std::string>(
          "--mm,--mmproj", [&tower](const std::string& path) { tower.path = path; },
          "The vision tower's file or folder (default: the one that came with the model)")
      ->type_name("PATH");
  command.add_flag_callback(
      "--no-mmproj,--no-mmproj-auto", [&tower] { tower.is_wanted = false; },
      "Leave the vision tower out, and do not download it");
  command.add_flag_callback("--mmproj-auto", [&tower] { tower.is_wanted = true; })->group(kNotInHelp);
  command.add_flag("--no-mmproj-offload,!--mmproj-offload", engine.tower_on_host)->group(kNotInHelp);
  const auto in_range = CLI::Range(ImageTokenLimits::kLeast, ImageTokenLimits::kMost).description("");
  command
      .add_option("--image-max-tokens", tower.limits.most,
                  "The most tokens for one image (default: the model's)")
      ->check(in_range);
  command.add_option("--image-min-tokens", tower.limits.least)->check(in_range)->group(kNotInHelp);
}

void add_image_link_flags(CLI::App& command, ImageLinks& links) {
  command
      .add_option_function<std::string>(
          "--media-path", [&links](const std::string& path) { links.folder = path; },
          "A folder whose images requests may name by file:// URLs")
      ->type_name("PATH")
      ->check(CLI::Validator(CLI::ExistingDirectory).description(""));
  command.add_option("--allowed-media-domains", links.hosts, "Hosts whose images requests may name by URL")
      ->type_name("NAME,NAME")
      ->delimiter(',')
      ->allow_extra_args(false);
}

const ImageFormat& required_image_format(const Model& model) {
  if (model.tower() != nullptr) return model.tower()->format();
  fail("--image needs a vision tower, but none is loaded; name the model's mmproj file with --mmproj");
}

bool is_image_file(const std::filesystem::path& path) {
  std::error_code unreachable;
  std::string start;
  return is_regular_file(path, unreachable) && InputStream(path).read_into(start) &&
         !image_media_type(start).empty();
}

std::string read_image_file(const std::filesystem::path& path) {
  const InputStream input(path);
  std::string file;
  while (input.read_into(file)) {
    if (file.size() > kMaxImageFileBytes)
      fail("{} is larger than the limit of {}", path.string(), format_bytes(kMaxImageFileBytes));
  }
  try {
    measure_image(file);
  } catch (const Error& error) {
    fail("{} cannot be read: {}", path.string(), error.what());
  }
  return to_data_url(file);
}

}  // namespace trivet
