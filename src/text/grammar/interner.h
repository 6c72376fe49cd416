#pragma once

#include <boost/container_hash/hash.hpp>
#include <cstdint>
#include <unordered_map>
#include <utility>
#include <vector>

namespace trivet {

/// Numbers distinct values from 0, in order of first appearance. References to them stay valid.
template <class T>
class Interner {
 public:
  Interner() = default;
  Interner(Interner&&) noexcept = default;
  Interner& operator=(Interner&&) noexcept = default;

  int32_t intern(T value) {
    const auto [entry, is_new] = numbers_.try_emplace(std::move(value), size());
    if (is_new) values_.push_back(&entry->first);
    return entry->second;
  }

  const T& operator[](int32_t number) const { return *values_[number]; }
  int32_t size() const { return static_cast<int32_t>(values_.size()); }

 private:
  std::unordered_map<T, int32_t, boost::hash<T>> numbers_;
  std::vector<const T*> values_;
};

}  // namespace trivet
