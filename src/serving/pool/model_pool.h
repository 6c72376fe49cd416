#pragma once

#include <chrono>
#include <cstdint>
#include <exception>
#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "serving/pool/pool_status.h"
#include "serving/pool/pooled_model.h"

namespace trivet {

/// A model is not unloaded while any copy of a lease on it exists. A lease may be destroyed after its pool,
/// but not used.
using ModelLease = std::shared_ptr<ServedModel>;

/// A request for a model that may have to be loaded first.
struct ModelWaiter {
  /// If set, it replaces the model's.
  std::optional<KeepAlive> keep_alive;
  std::function<bool()> has_left;
  /// Gets a lease, or else why the load failed. The pool's thread calls it, so it must be quick.
  std::function<void(ModelLease, std::exception_ptr)> resume;
};

struct PoolLimits {
  size_t max_models = 4;
  KeepAlive keep_alive = std::chrono::minutes(5);
};

/// The models that a server has loaded. A thread of its own loads them one at a time, in the order in which
/// they were asked for, and unloads others to make room. Any thread may call it, and no call waits for a
/// load.
class ModelPool {
 public:
  /// Serves the local models. `prompt_cache` is the one that they share, for `status`, and may be null.
  ModelPool(LoadSettings settings, PoolLimits limits, const PromptCache* prompt_cache = nullptr);
  /// Serves one model, under any name, and never unloads it. The model outlives the pool.
  ModelPool(LocalModel file, ServedModel& model, const PromptCache* prompt_cache = nullptr);
  ModelPool(const ModelPool&) = delete;
  ModelPool& operator=(const ModelPool&) = delete;
  /// Cancels a load that is under way, and the jobs that are left.
  ~ModelPool();

  bool has_fixed_model() const { return fixed_.has_value(); }
  /// These two read the disk, and throw as `local_models` and `find_local_model` do. The models that generate
  /// text come first. An empty name stands for the only one of those, or else for the only model.
  std::vector<LocalModel> list() const;
  LocalModel find(std::string_view name) const;

  /// Returns a lease if the model is ready. Otherwise returns null, and resumes the waiter later.
  ModelLease acquire(const LocalModel& file, ModelWaiter waiter);
  /// Unloads the model as soon as it is not in use.
  void unload(const LocalModel& file);
  PoolStatus status() const;

 private:
  using Clock = std::chrono::steady_clock;
  struct Signal;
  struct Slot;
  class Hold;
  struct Load;
  using Slots = std::vector<std::shared_ptr<Slot>>;

  // The caller holds the mutex.
  std::shared_ptr<Slot> open_slot(const LocalModel& file) const;
  ModelLease lease(const std::shared_ptr<Slot>& slot, std::optional<KeepAlive> keep_alive);
  void forget_departed_waiters();

  // Only the pool's thread calls these.
  void run(const std::stop_token& stop);
  void wait_for_change(const std::stop_token& stop);
  void resume_waiters();
  /// Unloads each idle model for which `reason` is not null.
  void unload_idle(const std::function<const char*(const Slot&)>& reason);
  void tidy();
  /// Loads the model of the first load, or refuses its requests.
  void load_first(const LocalModel& file, const std::stop_token& stop);
  void add_slot(const LocalModel& file, const std::stop_token& stop);
  /// Returns false if the model is no longer wanted. At most `max_others` stay loaded.
  bool make_room(const LocalModel& file, const PooledModel& model, size_t max_others,
                 const std::stop_token& stop);
  Slots in_order_of_unloading(const LocalModel& newcomer) const;

  LoadSettings settings_;
  PoolLimits limits_;
  std::optional<LocalModel> fixed_;
  const PromptCache* prompt_cache_;

  /// Its mutex guards all that follows, and the slots.
  std::shared_ptr<Signal> signal_;
  Slots slots_;
  std::list<Load> loads_;
  /// Numbers the leases and the loads in the order of their arrival.
  uint64_t tickets_ = 0;
  uint64_t finished_loads_ = 0;
  uint64_t failed_loads_ = 0;
  std::optional<std::string> failure_;

  std::jthread thread_;
};

}  // namespace trivet
