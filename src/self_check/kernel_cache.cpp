#include "self_check/kernel_cache.h"

#include <nlohmann/json.hpp>
#include <typeinfo>

#include "base/ascii.h"
#include "base/fail.h"
#include "base/os/build_stamp.h"
#include "base/os/environment.h"
#include "base/os/files.h"
#include "base/os/home_folder.h"
#include "base/os/output_file.h"

namespace trivet {
namespace {

namespace fs = std::filesystem;

/// Rises when the file's layout changes, and when a case keeps its name but checks more.
constexpr int kVersion = 5;

/// Identifies the card. It leaves out the device's number, which changes with CUDA_VISIBLE_DEVICES and the
/// like.
std::string identity(const DeviceInfo& info) {
  const std::string backend = info.name.substr(0, info.name.find_first_of("0123456789"));
  return fmt::format("{} {} {} {}", backend, info.description, info.architecture, info.pci_address);
}

std::string file_name(std::string_view identity) {
  constexpr size_t kMaxLength = 160;
  std::string name = "kernels-";
  for (const char c : ascii_lower(identity.substr(0, kMaxLength))) {
    if (is_ascii_alphanumeric(c)) {
      name += c;
    } else if (name.back() != '-') {
      name += '-';
    }
  }
  if (name.back() == '-') name.pop_back();
  return name + ".json";
}

KernelRecord read_record(const nlohmann::json& file) {
  KernelRecord record;
  for (const auto& [name, verdict] : file.at("variants").items()) {
    verdict.at("passed").get_to(record.variants[name].passed);
    verdict.at("fault").get_to(record.variants[name].fault);
  }
  for (const KernelRole role : kTunedRoles) {
    const nlohmann::json& winners = file.at("winners");
    if (winners.contains(role_name(role))) winners.at(role_name(role)).get_to(record.winners[role]);
  }
  if (file.contains("graphs")) record.graphs = file.at("graphs").get<bool>();
  for (const auto& [name, shape] : file.at("shapes").items())
    record.shapes[name] = {shape.at("threads").get<int>(), shape.at("groups_per_core").get<int>()};
  for (const auto& [name, costs] : file.at("expert_costs").items()) {
    record.expert_costs[name] = {costs.at("copy").get<double>(), costs.at("read").get<double>(),
                                 costs.at("multiply").get<double>()};
  }
  return record;
}

}  // namespace

fs::path KernelCache::default_folder() {
  if (const auto cache = environment_variable("XDG_CACHE_HOME")) return fs::path(*cache) / "trivet";
  if (const auto home = home_folder()) return *home / ".cache/trivet";
  return {};
}

KernelCache::KernelCache(const Device& device, const fs::path& folder)
    : key_{{"device", identity(device.info())},
           {"driver", device.info().driver},
           // The type information lies in the backend's module, so this stamps that module's build.
           {"build", build_stamp(&typeid(device))}},
      path_(folder.empty() ? folder : folder / file_name(key_.at("device"))) {}

KernelRecord KernelCache::load() const {
  try {
    const auto file = nlohmann::json::parse(read_file(path_));
    if (file.at("version") == kVersion && file.at("key") == nlohmann::json(key_)) return read_record(file);
  } catch (const std::exception&) {
    // An unreadable cache counts as empty: everything in it can be measured again.
  }
  return {};
}

void KernelCache::save(const KernelRecord& record) const {
  if (path_.empty()) fail("neither XDG_CACHE_HOME nor HOME is set");
  nlohmann::json file{{"version", kVersion}, {"key", key_}};
  file["variants"] = file["winners"] = file["shapes"] = file["expert_costs"] = nlohmann::json::object();
  for (const auto& [name, verdict] : record.variants) {
    file["variants"][name] = {{"passed", verdict.passed}, {"fault", verdict.fault}};
  }
  for (const auto& [role, name] : record.winners) file["winners"][role_name(role)] = name;
  if (record.graphs) file["graphs"] = *record.graphs;
  for (const auto& [name, shape] : record.shapes)
    file["shapes"][name] = {{"threads", shape.threads}, {"groups_per_core", shape.groups_per_core}};
  for (const auto& [name, costs] : record.expert_costs)
    file["expert_costs"][name] = {{"copy", costs.copy}, {"read", costs.read}, {"multiply", costs.multiply}};
  make_folder(path_.parent_path());
  write_file(path_, file.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + '\n');
}

}  // namespace trivet
