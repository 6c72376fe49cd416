#include "cli/reports/plan_report.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <numeric>

#include "base/log.h"

namespace trivet {
namespace {

double fraction_of(const Shard& shard) {
  return shard.shares[shard.index] / std::accumulate(shard.shares.begin(), shard.shares.end(), 0.0);
}

std::string describe(const StagePart& part) {
  std::string text = part.embeds ? ", embedding" : "";
  if (part.has_tower) text += ", vision tower";
  if (part.layers > 0) text += ", " + describe_layers(part);
  if (part.outputs) text += ", output";
  return text.substr(2);
}

constexpr std::string_view kPlanLine = "{:<6} {:>10} {:>10} {:>10} {:>10} {:>10} {:>11}  {}\n";

void print_stages(const Plan& plan, std::string_view role) {
  for (const auto& [target, part, use] : plan.stages) {
    fmt::print(kPlanLine, target.name, format_bytes(use.weights), format_bytes(use.kv_cache),
               format_bytes(use.scratch), format_bytes(use.total()), format_bytes(target.available),
               format_bytes(use.pinned()), fmt::format("{}{}", role, describe(part)));
  }
}

void print_snapshots(const Plan& plan, std::string_view role) {
  const SnapshotPlan& snapshots = plan.snapshots;
  if (snapshots.bytes_each == 0) return;
  fmt::print("\n{}snapshots of {} each: {} in the KV cache, and up to {} in {} of host memory\n", role,
             format_bytes(snapshots.bytes_each), plan.capacity.device_snapshots, snapshots.on_host,
             format_bytes(snapshots.host_bytes()));
}

void print_expert_caches(const Plan& plan, std::string_view role) {
  for (const auto& [target, part, use] : plan.stages) {
    if (use.expert_cache == 0) continue;
    fmt::print("\n{}expert cache on {}: {} of its weights, for {:.0f}% of the {} of experts in host memory\n",
               role, target.name, format_bytes(use.expert_cache),
               100 * static_cast<double>(use.expert_cache) / static_cast<double>(use.host_experts),
               format_bytes(use.host_experts));
  }
}

}  // namespace

nlohmann::ordered_json plan_json(const Plan& plan) {
  nlohmann::ordered_json json;
  json["context"] = plan.capacity.context;
  json["cache_tokens"] = plan.capacity.cache_tokens;
  json["micro_batch"] = plan.capacity.micro_batch;
  for (const auto& [target, part, use] : plan.stages) {
    nlohmann::ordered_json& device = json["devices"].emplace_back();
    device["name"] = target.name;
    device["embedding"] = part.embeds;
    device["vision_tower"] = part.has_tower;
    device["first_layer"] = part.first_layer;
    device["layers"] = part.layers;
    device["share"] = fraction_of(part.shard);
    device["output"] = part.outputs;
    device["weights"] = use.weights;
    device["kv_cache"] = use.kv_cache;
    device["scratch"] = use.scratch;
    device["total"] = use.total();
    device["available"] = target.available;
    device["pinned"] = use.pinned();
    device["host_experts"] = use.host_experts;
    device["expert_cache"] = use.expert_cache;
    device["allocations"] = use.slabs.size();
  }
  json["snapshots"] = {{"count", plan.snapshots.on_host},
                       {"total", plan.snapshots.host_bytes()},
                       {"device_count", plan.capacity.device_snapshots},
                       {"device_total", plan.capacity.device_snapshots * plan.snapshots.bytes_each}};
  json["prompt_cache"] = plan.prompt_cache_bytes;
  json["notes"] = plan.notes;
  return json;
}

std::string describe_layers(const StagePart& part) {
  const std::string share =
      part.shard_count() > 1 ? fmt::format("{:.0f}% of ", 100 * fraction_of(part.shard)) : "";
  return fmt::format("{}layers {}-{}", share, part.first_layer, part.first_layer + part.layers - 1);
}

void print_plan_table(const Model& model, const PlansWithDraft& plans,
                      std::optional<double> decode_estimate) {
  const Capacity& capacity = plans.main.capacity;
  fmt::print(
      "{}, {:.2f}B parameters, {} layers; context {}{}, {} tokens a step\n\n", model.architecture(),
      static_cast<double>(model.parameter_count()) / 1e9, model.hyperparameters().layers, capacity.context,
      capacity.cache_tokens > capacity.context ? fmt::format(" in a cache of {}", capacity.cache_tokens) : "",
      capacity.micro_batch);
  fmt::print(kPlanLine, "device", "weights", "KV cache", "scratch", "total", "available", "pinned host",
             "holds");
  print_stages(plans.main, "");
  if (plans.draft) print_stages(*plans.draft, "draft: ");
  print_expert_caches(plans.main, "");
  if (plans.draft) print_expert_caches(*plans.draft, "draft ");
  if (decode_estimate)
    fmt::print("\ndecode: bandwidth allows about {:.1f} tokens a second{}\n", *decode_estimate,
               model.needs().has_routed_experts ? ", if routing is uniform" : "");
  print_snapshots(plans.main, "");
  if (plans.draft) print_snapshots(*plans.draft, "draft ");
  if (plans.main.capacity.exports_cache)
    fmt::print("\nprompt cache: up to {} of host memory, unless --cache-ram says otherwise\n",
               format_bytes(plans.main.prompt_cache_bytes));
  if (!plans.main.notes.empty()) fmt::print("\n");
  for (const std::string& note : plans.main.notes) fmt::print("note: {}\n", note);
}

nlohmann::ordered_json model_plan_json(const Model& model, const PlansWithDraft& plans,
                                       std::optional<double> decode_estimate) {
  nlohmann::ordered_json json;
  json["architecture"] = model.architecture();
  json["parameters"] = model.parameter_count();
  json["layers"] = model.hyperparameters().layers;
  json.update(plan_json(plans.main));
  if (decode_estimate) json["decode_estimate"] = *decode_estimate;
  if (plans.draft) json["draft"] = plan_json(*plans.draft);
  return json;
}

}  // namespace trivet
