#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "base/work_budget.h"
#include "text/jinja/value.h"

namespace trivet::jinja {

/// Keeps its entries in the order in which they were first set.
class Dict {
 public:
  void set(const Value& key, Value value);
  void set(std::string_view key, Value value) { set(Value(key), std::move(value)); }

  /// Null if the key is absent.
  const Value* find(const Value& key) const;
  const Value* find(const std::string& key) const;

  size_t size() const { return entries_.size(); }
  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }

  List keys() const;
  /// Tuples of key and value.
  List items() const;

 private:
  size_t position(const Value& key) const;

  std::vector<std::pair<Value, Value>> entries_;
  /// Views of the keys, whose bytes stay where they are when a Value is copied.
  std::map<std::string_view, size_t> text_positions_;
  Lease lease_;
};

}  // namespace trivet::jinja
