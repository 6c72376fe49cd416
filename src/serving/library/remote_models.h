#pragma once

#include <cstdint>
#include <exception>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "files/model_file.h"
#include "hub/choice.h"
#include "hub/remote_headers.h"

namespace trivet {

/// The models that a request stands for, as far as their headers describe them. That is enough to plan them,
/// and nothing enters the cache. A request without a QUANT stands for all of a repository's GGUF models, or
/// else for its folder and the usual quantizations of that.
class RemoteModels {
 public:
  struct Entry {
    /// Empty for a folder as it is.
    std::string quant;
    /// Whether `fetch_model` would get this one.
    bool is_default = false;
    /// Of its files on the hub. It is 0 for one that Trivet would quantize.
    uint64_t bytes = 0;
    /// The first file of a GGUF model, or empty.
    std::string gguf;
    /// Why its header could not be read, if it could not.
    std::exception_ptr failure;
  };

  struct Options {
    /// Read only the one that `fetch_model` would get.
    bool only_default = false;
    /// A folder's tokenizer is large, and a plan needs it only to compare a draft model's.
    bool with_tokenizer = false;
  };

  /// Downloads the headers.
  RemoteModels(hub::Repository repository, hub::Request request, Options options);

  /// What `pull` takes for one of the entries.
  std::string name(const std::string& quant) const {
    return hub::Request{request_.repository, request_.revision, quant}.text();
  }
  const std::vector<Entry>& entries() const { return entries_; }

  /// The tensors have their shapes and formats. Those of floats read as ones, and the others cannot be read.
  ModelFile open(const Entry& entry) const;
  /// Likewise for its vision tower, if it has one. It reads the header of an mmproj file.
  std::optional<ModelFile> open_tower(const Entry& entry);

 private:
  void read_ggufs(const std::vector<std::string>& models, bool only_default);
  void read_folder(Options options);
  void write_stand_ins(const std::filesystem::path& folder, const std::vector<std::string>& paths) const;

  hub::Repository repository_;
  hub::Request request_;
  std::vector<Entry> entries_;
  /// By the file's path.
  std::map<std::string, hub::FileStart> starts_;
};

}  // namespace trivet
