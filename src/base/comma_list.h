#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

namespace trivet {

/// Appends `item` to a list that is separated by ", ".
inline void add_to_list(std::string& list, std::string_view item) {
  list.append(list.empty() ? "" : ", ").append(item);
}

/// Splits at commas: "a,b" gives "a" and "b".
inline std::vector<std::string> split_list(std::string_view list) {
  std::vector<std::string> items;
  while (!list.empty()) {
    const std::string& item = items.emplace_back(list.substr(0, list.find(',')));
    list.remove_prefix(std::min(item.size() + 1, list.size()));
  }
  return items;
}

}  // namespace trivet
