#include "hub/choice.h"

#include <algorithm>
#include <set>
#include <tuple>

#include "base/ascii.h"
#include "base/comma_list.h"
#include "base/fail.h"
#include "base/printable.h"
#include "files/gguf/split.h"

namespace trivet::hub {
namespace {

constexpr std::string_view kExtension = ".gguf";
constexpr size_t kNowhere = std::string_view::npos;

/// The hub's own rule. It keeps a name from leaving the cache, or from sharing another's folder.
bool is_valid_name(std::string_view name) {
  const auto is_inner = [](char c) { return is_ascii_alphanumeric(c) || c == '_' || c == '-' || c == '.'; };
  return !name.empty() && name.size() <= 96 && std::ranges::all_of(name, is_inner) && name.front() != '.' &&
         name.front() != '-' && name.back() != '-' && name.find("--") == kNowhere &&
         name.find("..") == kNowhere;
}

/// A revision becomes a path under refs/.
bool is_valid_revision(std::string_view revision) {
  const std::string framed = fmt::format("/{}/", revision);
  return printable(revision) == revision && framed.find("//") == kNowhere && framed.find("/.") == kNowhere;
}

/// The path without its extension and its part number.
std::string stem(const std::string& model) {
  const std::optional<SplitName> split = SplitName::parse(model);
  return split ? split->stem : model.substr(0, model.size() - kExtension.size());
}

/// "Q6_K" is in "a-Q6_K.gguf" and "Q6_K/a.gguf", but not in "a-Q6_K_L.gguf"; "F16" is not in "a-BF16.gguf".
bool is_named_by(const std::string& model, std::string_view quant) {
  const std::string name = "/" + ascii_upper(model) + "/";
  const std::string wanted = ascii_upper(quant);
  for (size_t at = name.find(wanted, 1); at != kNowhere; at = name.find(wanted, at + 1)) {
    const char next = name[at + wanted.size()];
    if (!is_ascii_alphanumeric(name[at - 1]) && !is_ascii_alphanumeric(next) && next != '_') return true;
  }
  return false;
}

}  // namespace

Request Request::split(std::string_view text) {
  for (const std::string_view prefix : {"https://", "hf.co/", "huggingface.co/"}) {
    if (text.starts_with(prefix)) text.remove_prefix(prefix.size());
  }
  // A mark with nothing after it stays where it is, and so makes the name invalid.
  const auto cut = [](std::string& from, char mark) {
    const size_t at = from.find(mark);
    if (at == kNowhere || at + 1 == from.size()) return std::string();
    std::string rest = from.substr(at + 1);
    from.resize(at);
    return rest;
  };
  Request request{.repository = std::string(text)};
  request.quant = cut(request.repository, ':');
  request.revision = cut(request.repository, '@');
  if (request.revision.empty() && !request.quant.ends_with(kExtension))
    request.revision = cut(request.quant, '@');
  if (request.revision == "main") request.revision.clear();
  // Ollama's clients add this tag to a name that has none.
  if (request.quant == "latest") request.quant.clear();
  return request;
}

Request Request::parse(std::string_view text) {
  Request request = split(text);
  if (!request.is_valid()) {
    fail("'{}' does not name a Hugging Face model; write OWNER/NAME, which @REVISION and :QUANT may follow",
         printable(text));
  }
  return request;
}

bool Request::is_valid() const {
  const size_t slash = repository.find('/');
  return slash != kNowhere && is_valid_name(repository.substr(0, slash)) &&
         is_valid_name(repository.substr(slash + 1)) && (revision.empty() || is_valid_revision(revision));
}

std::string Request::text() const {
  return repository + (revision.empty() ? "" : "@" + revision) + (quant.empty() ? "" : ":" + quant);
}

std::vector<std::string> gguf_models(const std::vector<std::string>& paths) {
  std::vector<std::string> models;
  for (const std::string& path : paths) {
    // Vision encoders and importance matrices are GGUF files too.
    const bool is_accessory = is_named_by(path, "mmproj") || ascii_upper(path).ends_with("IMATRIX.GGUF") ||
                              ascii_upper(path).starts_with("IMATRIX");
    const std::optional<SplitName> split = SplitName::parse(path);
    const bool is_later_part = split && split->count > 0 && split->part(0) != path;
    if (path.ends_with(kExtension) && !is_accessory && !is_later_part) models.push_back(path);
  }
  std::ranges::sort(models, {}, [](const std::string& model) {
    return std::tuple(stem(model).size(), model.size(), model);
  });
  return models;
}

std::vector<std::string> mmproj_files(const std::vector<std::string>& paths) {
  std::vector<std::string> files;
  for (const std::string& path : paths) {
    if (path.ends_with(kExtension) && is_named_by(path, "mmproj")) files.push_back(path);
  }
  return files;
}

std::vector<std::string> matching_models(const std::vector<std::string>& models, std::string_view quant) {
  if (quant.empty() && models.size() == 1) return models;
  std::vector<std::string> matches;
  for (const std::string& model : models) {
    if (is_named_by(model, quant.empty() ? kDefaultQuant : quant)) matches.push_back(model);
  }
  return matches;
}

std::vector<std::string> model_parts(const std::string& model) {
  const std::optional<SplitName> split = SplitName::parse(model);
  if (!split || split->count == 0) return {model};
  std::vector<std::string> parts;
  for (int64_t index = 0; index < split->count; ++index) parts.push_back(split->part(index));
  return parts;
}

std::string quant_name(const std::string& model, const std::vector<std::string>& models) {
  // Unsloth's own mixes have this before the name of the nearest standard one.
  constexpr std::string_view kDynamic = "-UD-";
  const std::string name = stem(model);
  size_t start = name.find_last_of("-./") + 1;
  if (name.substr(0, start).ends_with(kDynamic)) start -= kDynamic.size() - 1;
  const std::string last_word = name.substr(start);
  const std::vector<std::string> matches = matching_models(models, last_word);
  return !last_word.empty() && !matches.empty() && matches.front() == model ? last_word : model;
}

std::string list_choices(const std::vector<std::string>& models) {
  std::set<std::string> choices;
  for (const std::string& model : models) choices.insert(printable(quant_name(model, models)));
  std::string list;
  for (const std::string& choice : choices) add_to_list(list, choice);
  return list;
}

}  // namespace trivet::hub
