#include "serving/library/remote_models.h"

#include <algorithm>
#include <array>
#include <memory>
#include <mutex>
#include <string_view>
#include <utility>

#include "base/ascii.h"
#include "base/fail.h"
#include "base/log.h"
#include "base/os/files.h"
#include "base/os/temporary_folder.h"
#include "base/thread_pool.h"
#include "files/safetensors/reader.h"
#include "models/import/huggingface/config.h"
#include "models/import/huggingface/tower.h"
#include "models/import/open_model.h"
#include "models/import/open_tower.h"
#include "quant/encode.h"
#include "serving/library/model_files.h"
#include "serving/library/towers.h"

namespace trivet {
namespace {

namespace fs = std::filesystem;

/// A request spends most of its time waiting for the hub.
constexpr int kParallelRequests = 8;
constexpr uint64_t kMaxSmallFileBytes = uint64_t{256} << 20;
constexpr std::array<std::string_view, 4> kUsualRecipes{"Q4_K_M", "Q5_K_M", "Q6_K", "Q8_0"};

/// A model checks a few tensors as it is opened, such as RoPE's divisors. No plan depends on their values.
void replace_weights(Tensor& tensor) {
  tensor.data = {};
  tensor.make_rows = [name = tensor.name, type = tensor.type, columns = tensor.columns()](
                         int64_t /*first*/, int64_t count, std::byte* out) {
    if (!is_weight_format(type) || type_info(type).block_weights > 1)
      fail("this model's plan needs the weights of '{}'; pull the model, and plan it by its name", name);
    encode_weights(type, std::vector<float>(count * columns, 1), out);
  };
}

/// Nor does a plan depend on the 64-bit constants of an n-gram hash, which become ones.
void replace_integers(Tensor& tensor) {
  if (tensor.type != kIndexType.type) return;
  tensor.make_rows = [columns = tensor.columns()](int64_t /*first*/, int64_t count, std::byte* out) {
    for (int64_t i = 0; i < count * columns * kIndexType.block_bytes; ++i)
      out[i] = i % sizeof(int64_t) == 0 ? std::byte{1} : std::byte{0};
  };
}

void apply_recipe(const Recipe& recipe, ModelFile& model) {
  std::vector<TensorType> types;
  for (const Tensor& tensor : model.tensors) types.push_back(recipe.type_for(tensor, model));
  for (size_t i = 0; i < types.size(); ++i) model.tensors[i].type = types[i];
}

/// Runs `use` on a temporary folder. In its errors, the folder has the repository's name.
template <class Use>
auto with_folder(const std::string& repository, const Use& use) {
  const TemporaryFolder folder;
  try {
    return use(folder.path());
  } catch (const Error& error) {
    std::string message = error.what();
    if (const size_t at = message.find(folder.path()); at != std::string::npos)
      message.replace(at, folder.path().string().size(), repository);
    throw Error(message);
  }
}

}  // namespace

RemoteModels::RemoteModels(hub::Repository repository, hub::Request request, Options options)
    : repository_(std::move(repository)), request_(std::move(request)) {
  options.only_default = options.only_default || !request_.quant.empty();
  if (const std::vector<std::string> models = hub::gguf_models(repository_.paths()); !models.empty()) {
    read_ggufs(models, options.only_default);
  } else {
    read_folder(options);
  }
}

void RemoteModels::read_ggufs(const std::vector<std::string>& models, bool only_default) {
  const bool has_default = only_default || !hub::matching_models(models, "").empty();
  const std::string usual = has_default ? choose_gguf(request_, models) : "";
  std::vector<std::pair<size_t, std::string>> parts;
  for (const std::string& model : only_default ? std::vector{usual} : models) {
    for (const std::string& part : hub::model_parts(model)) parts.emplace_back(entries_.size(), part);
    entries_.push_back(
        {.quant = hub::quant_name(model, models), .is_default = model == usual, .gguf = model});
  }
  hub::RemoteHeaders headers(repository_);
  std::mutex mutex;
  ThreadPool(kParallelRequests).parallel_for(static_cast<int>(parts.size()), [&](int index) {
    Entry& entry = entries_[parts[index].first];
    try {
      const hub::RemoteFile& file = repository_.file(parts[index].second);
      hub::FileStart start = headers.gguf(file);
      const std::lock_guard lock(mutex);
      starts_[file.path] = std::move(start);
      entry.bytes += file.size;
    } catch (const hub::NetworkError&) {
      throw;
    } catch (const Error&) {
      const std::lock_guard lock(mutex);
      entry.failure = std::current_exception();
    }
  });
}

void RemoteModels::read_folder(Options options) {
  const std::vector<std::string> paths = repository_.paths();
  require_folder_model(request_, paths);
  std::vector<std::string> whole_files = small_files(paths);
  // An embedder's modules and a reranker's tokens decide the shape of its head.
  const bool may_pool = has_all(paths, {"modules.json"}) ||
                        ascii_lower(request_.repository).find("rerank") != std::string::npos;
  if (!options.with_tokenizer && !may_pool)
    std::erase_if(whole_files, [](const std::string& path) {
      return path != kSafetensorsIndex && !path.ends_with("processor_config.json");
    });
  whole_files.emplace_back(kConfigFile);
  for (const std::string& path : whole_files) {
    const hub::RemoteFile& file = repository_.file(path);
    if (file.size > kMaxSmallFileBytes)
      fail("{} of {} is too large, at {}", path, request_.repository, format_bytes(file.size));
    starts_[path] = {std::make_shared<const std::string>(repository_.read(file, {0, file.size}))};
  }
  const std::vector<std::string> shards = with_folder(request_.repository, [&](const fs::path& folder) {
    write_stand_ins(folder, whole_files);
    read_hf_config(folder);
    return weight_files(folder, paths);
  });

  Entry folder{.is_default = request_.quant.empty()};
  for (const std::string& shard : shards) {
    folder.bytes += repository_.file(shard).size;
    starts_[shard] = {};
  }
  const hub::RemoteHeaders headers(repository_);
  ThreadPool(kParallelRequests).parallel_for(static_cast<int>(shards.size()), [&](int index) {
    starts_.at(shards[index]) = headers.safetensors(repository_.file(shards[index]));
  });

  entries_.push_back(folder.is_default ? folder : Entry{.quant = request_.quant, .is_default = true});
  if (options.only_default) return;
  for (const std::string_view recipe : kUsualRecipes) entries_.push_back({.quant = std::string(recipe)});
}

/// Each has its real size, with a hole where its weights would be.
void RemoteModels::write_stand_ins(const fs::path& folder, const std::vector<std::string>& paths) const {
  for (const std::string& path : paths) {
    make_folder((folder / path).parent_path());
    const Descriptor file = open_to_append(folder / path);
    for (const auto& piece : starts_.at(path)) file.write(std::as_bytes(std::span(*piece)));
    resize_file(file.path(), repository_.file(path).size);
  }
}

ModelFile RemoteModels::open(const Entry& entry) const {
  if (entry.failure) std::rethrow_exception(entry.failure);
  std::vector<std::string> paths;
  if (entry.gguf.empty()) {
    for (const auto& [path, start] : starts_) paths.push_back(path);
  } else {
    paths = hub::model_parts(entry.gguf);
  }
  ModelFile model = with_folder(request_.repository, [&](const fs::path& folder) {
    write_stand_ins(folder, paths);
    return open_model(entry.gguf.empty() ? folder : folder / entry.gguf, replace_integers);
  });
  model.path = fs::path(request_.repository) / entry.gguf;
  if (entry.gguf.empty() && !entry.quant.empty()) apply_recipe(*find_recipe(entry.quant), model);
  std::ranges::for_each(model.tensors, replace_weights);
  return model;
}

std::optional<ModelFile> RemoteModels::open_tower(const Entry& entry) {
  std::vector<std::string> paths;
  if (entry.gguf.empty()) {
    for (const auto& [path, start] : starts_) paths.push_back(path);
  } else if (const std::optional<std::string> mmproj = choose_mmproj(repository_.paths(), entry.gguf)) {
    if (!starts_.contains(*mmproj))
      starts_[*mmproj] = hub::RemoteHeaders(repository_).gguf(repository_.file(*mmproj));
    paths = {*mmproj};
  }
  return with_folder(request_.repository, [&](const fs::path& folder) -> std::optional<ModelFile> {
    write_stand_ins(folder, paths);
    if (entry.gguf.empty() ? !has_hf_tower(folder) : paths.empty()) return std::nullopt;
    ModelFile tower = open_tower_file(entry.gguf.empty() ? folder : folder / paths.front());
    tower.path = request_.repository;
    std::ranges::for_each(tower.tensors, replace_weights);
    return tower;
  });
}

}  // namespace trivet
