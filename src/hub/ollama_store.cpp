#include "hub/ollama_store.h"

#include <algorithm>
#include <string_view>

#include "base/comma_list.h"
#include "base/fail.h"
#include "base/os/environment.h"
#include "base/os/home_folder.h"
#include "base/printable.h"
#include "files/json/sidecar_file.h"
#include "files/json/value.h"
#include "hub/hash.h"

namespace trivet::hub {
namespace {

namespace fs = std::filesystem;

fs::path layer_blob(const fs::path& store, const JsonValue& layer) {
  constexpr std::string_view kAlgorithm = "sha256:";
  const auto digest = layer["digest"].as<std::string>();
  if (!digest.starts_with(kAlgorithm) || !is_hash(digest.substr(kAlgorithm.size()), kSha256Digits))
    layer["digest"].reject("which is not a SHA-256");
  fs::path blob = store / "blobs" / ("sha256-" + digest.substr(kAlgorithm.size()));
  std::error_code absent;
  if (file_size(blob, absent) != static_cast<uint64_t>(layer["size"].as<int64_t>()) || absent)
    fail("its weights, {}, are missing or incomplete; pull it again with Ollama", blob.string());
  return blob;
}

void read_manifest(const fs::path& store, OllamaModel& model) {
  constexpr std::string_view kLayerPrefix = "application/vnd.ollama.image.";
  const std::string text = read_sidecar_file(model.manifest);
  model.digest = sha256(text);
  for (const JsonValue& layer : JsonValue::parse(text, model.manifest)["layers"].items()) {
    auto kind = layer["mediaType"].as<std::string>();
    if (kind.starts_with(kLayerPrefix)) kind.erase(0, kLayerPrefix.size());
    if (kind == "adapter")
      fail("it has a LoRA adapter, which Trivet does not apply; merge that into the model");
    if (kind == "model" && !model.weights.empty())
      fail("its weights are in several files; get it with trivet pull");
    if (kind == "model") model.weights = layer_blob(store, layer);
    if (kind == "projector") model.projector = layer_blob(store, layer);
    if (kind == "system") add_to_list(model.unused, "system message");
    if (kind == "messages") add_to_list(model.unused, "opening messages");
    if (kind == "params") add_to_list(model.unused, "parameters");
  }
  if (model.weights.empty()) fail("it has no GGUF file on this machine; get one with trivet pull");
}

/// From HOST/OWNER/NAME/TAG. Ollama leaves out its own registry, and the owner of its own models.
std::string ollama_name(const fs::path& relative) {
  std::string name = relative.parent_path().string() + ":" + relative.filename().string();
  for (const std::string_view usual : {"registry.ollama.ai/library/", "registry.ollama.ai/"}) {
    if (name.starts_with(usual)) return name.substr(usual.size());
  }
  return name;
}

std::vector<fs::path> find_manifests(const fs::path& folder) {
  std::vector<fs::path> found{folder};
  for (int depth = 0; depth < 4; ++depth) {
    std::vector<fs::path> inner;
    for (const fs::path& outer : found) {
      std::error_code unreadable;
      for (const fs::directory_entry& entry : fs::directory_iterator(outer, unreadable)) {
        if (!entry.path().filename().string().starts_with('.')) inner.push_back(entry.path());
      }
    }
    found = std::move(inner);
  }
  return found;
}

}  // namespace

std::vector<fs::path> ollama_stores() {
  if (const auto stated = environment_variable("OLLAMA_MODELS")) return {*stated};
  // Ollama's installer uses the first, and distributions' packages the others.
  std::vector<fs::path> stores{"/usr/share/ollama/.ollama/models", "/var/lib/ollama",
                               "/var/lib/ollama/models", "/var/snap/ollama/common/models"};
  if (const auto home = home_folder()) stores.insert(stores.begin(), *home / ".ollama/models");
  return stores;
}

std::vector<OllamaModel> ollama_models() {
  std::vector<OllamaModel> models;
  for (const fs::path& store : ollama_stores()) {
    for (const fs::path& manifest : find_manifests(store / "manifests")) {
      const std::string name = printable(ollama_name(manifest.lexically_relative(store / "manifests")));
      if (std::ranges::count(models, name, &OllamaModel::name) > 0) continue;
      OllamaModel& model = models.emplace_back(OllamaModel{.name = name, .manifest = manifest});
      try {
        read_manifest(store, model);
      } catch (const Error& error) {
        model.obstacle = error.what();
      }
    }
  }
  return models;
}

}  // namespace trivet::hub
