#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace trivet {

/// A model's settings and vocabulary, under GGUF's key names.
class Metadata {
 public:
  using Value = std::variant<bool, int64_t, double, std::string, std::vector<int64_t>, std::vector<double>,
                             std::vector<std::string>>;

  struct Entry {
    Value value;
    /// GGUF's number for the type of the value, or of an array's elements, where a file stated one.
    std::optional<uint32_t> stored_type;
  };
  using Entries = std::map<std::string, Entry, std::less<>>;

  void set(std::string key, Value value, std::optional<uint32_t> stored_type = std::nullopt);
  void erase(std::string_view key);
  bool contains(std::string_view key) const { return entries_.contains(key); }
  const Entries& entries() const { return entries_; }

  /// The value, or null if the key is absent. Throws if it is not a T, one of Value's alternatives.
  template <class T>
  const T* find(std::string_view key) const {
    const auto entry = entries_.find(key);
    if (entry == entries_.end()) return nullptr;
    if (const T* value = std::get_if<T>(&entry->second.value)) return value;
    fail_wrong_type(key, entry->second.value, T{});
  }

  /// As `find`, but also null if the value is not a T. For keys that files store in varying types.
  template <class T>
  const T* find_if_type(std::string_view key) const {
    const auto entry = entries_.find(key);
    return entry != entries_.end() ? std::get_if<T>(&entry->second.value) : nullptr;
  }

  /// As `find`, and throws if the key is absent.
  template <class T>
  const T& get(std::string_view key) const {
    if (const T* value = find<T>(key)) return *value;
    fail_missing(key);
  }

  template <class T>
  T get_or(std::string_view key, const T& fallback) const {
    const T* value = find<T>(key);
    return value != nullptr ? *value : fallback;
  }

 private:
  [[noreturn]] static void fail_missing(std::string_view key);
  [[noreturn]] static void fail_wrong_type(std::string_view key, const Value& found, const Value& wanted);

  Entries entries_;
};

}  // namespace trivet
