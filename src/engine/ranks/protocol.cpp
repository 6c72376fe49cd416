#include "engine/ranks/protocol.h"

#include <fmt/ranges.h>

#include <array>

namespace trivet {
namespace {

/// Rises with every change to a request.
constexpr uint64_t kProtocolVersion = 7;

constexpr std::array kBudgetSizes{&DeviceBudget::max_allocation, &DeviceBudget::available,
                                  &DeviceBudget::limit, &DeviceBudget::memory};
constexpr std::array kBudgetFlags{&DeviceBudget::is_cpu, &DeviceBudget::draws_on_host,
                                  &DeviceBudget::reads_pinned_memory};

}  // namespace

uint64_t fingerprint(const Model& model) {
  constexpr size_t kSampleBytes = 256;
  uint64_t hash = kProtocolVersion + sizeof(Capacity);
  const auto add = [&](std::span<const std::byte> bytes) {
    for (const std::byte byte : bytes)
      hash = (hash ^ std::to_integer<uint64_t>(byte)) * 0x100000001B3;  // FNV-1a
  };
  std::vector<std::byte> scratch;
  for (const Tensor& tensor : model.file().tensors) {
    add(std::as_bytes(std::span(tensor.name)));
    add(std::as_bytes(std::span(tensor.shape)));
    add(std::as_bytes(std::span(&tensor.type, 1)));
    const std::span<const std::byte> last_row = tensor.read_rows(tensor.rows() - 1, 1, scratch);
    add(last_row.last(std::min(kSampleBytes, last_row.size())));
  }
  const std::string prefix = model.file().key("");
  for (const auto& [key, entry] : model.file().metadata.entries()) {
    if (!key.starts_with(prefix)) continue;
    add(std::as_bytes(std::span(key)));
    std::visit(
        [&](const auto& value) { add(std::as_bytes(std::span<const char>(fmt::format("{}", value)))); },
        entry.value);
  }
  return hash;
}

void put_budget(MessageWriter& message, const DeviceBudget& budget) {
  message.put_list(budget.name);
  for (const auto size : kBudgetSizes) message.put(budget.*size);
  for (const auto flag : kBudgetFlags) message.put(budget.*flag);
}

DeviceBudget get_budget(MessageReader& message) {
  DeviceBudget budget;
  message.get_list(budget.name);
  for (const auto size : kBudgetSizes) budget.*size = message.get<uint64_t>();
  for (const auto flag : kBudgetFlags) budget.*flag = message.get<bool>();
  return budget;
}

void put_part(MessageWriter& message, const StagePart& part) {
  message.put(part.embeds)
      .put(part.first_layer)
      .put(part.layers)
      .put(part.outputs)
      .put(part.host_expert_layers)
      .put(part.offloads_experts)
      .put(part.expert_slots)
      .put(part.host_feed_forward_layers)
      .put(part.has_large_stream_buffers);
}

StagePart get_part(MessageReader& message) {
  return {message.get<bool>(), message.get<int>(), message.get<int>(),
          message.get<bool>(), message.get<int>(), message.get<bool>(),
          message.get<int>(),  message.get<int>(), message.get<bool>()};
}

void put_step(MessageWriter& message, const Step& step) {
  message.put(step.shape).put(step.max_length).put(step.page_lists.size());
  for (const std::vector<int32_t>& array : step.arrays) message.put_list(array);
  message.put_list(step.input_rows)
      .put_list(step.preceding_ids)
      .put_list(step.window_entries)
      .put_list(step.window_pages);
  for (const std::span<const int32_t> pages : step.page_lists) message.put_list(pages);
}

void get_step(MessageReader& message, Step& step, std::vector<std::vector<int32_t>>& pages) {
  step.shape = message.get<StepShape>();
  step.max_length = message.get<int>();
  pages.resize(message.get<size_t>());
  for (std::vector<int32_t>& array : step.arrays) message.get_list(array);
  message.get_list(step.input_rows);
  message.get_list(step.preceding_ids);
  message.get_list(step.window_entries);
  message.get_list(step.window_pages);
  step.page_lists.clear();
  for (std::vector<int32_t>& list : pages) {
    message.get_list(list);
    step.page_lists.emplace_back(list);
  }
}

}  // namespace trivet
