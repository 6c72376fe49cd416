#include "serving/pool/model_pool.h"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <set>
#include <tuple>
#include <utility>

#include "base/fail.h"
#include "base/os/mapped_memory.h"
#include "base/printable.h"
#include "serving/model_kind.h"

namespace trivet {

struct ModelPool::Signal {
  std::mutex mutex;
  std::condition_variable_any changed;
  bool has_changed = false;

  void raise() {
    has_changed = true;
    changed.notify_one();
  }
};

/// A loaded model.
struct ModelPool::Slot {
  LocalModel file;
  ServedModel* served = nullptr;
  /// Null for a fixed model. Only the pool destroys it, whoever is the last to hold the slot.
  std::unique_ptr<PooledModel> owner;
  KeepAlive keep_alive = kKeepForever;
  Clock::time_point last_used = Clock::now();
  /// The tickets of its leases.
  std::set<uint64_t> leases;
  /// The ticket of the load that needs its memory, or 0.
  uint64_t in_the_way_of = 0;

  bool is_in_the_way() const { return in_the_way_of != 0; }
  bool is_idle() const { return leases.empty(); }
  bool has_expired() const { return is_idle() && Clock::now() >= last_used + keep_alive; }
};

/// What a lease keeps alive. It is made under the mutex, and destroyed outside it.
class ModelPool::Hold {
 public:
  Hold(std::shared_ptr<Signal> signal, std::shared_ptr<Slot> slot, uint64_t ticket)
      : signal_(std::move(signal)), slot_(std::move(slot)), ticket_(ticket) {
    slot_->leases.insert(ticket_);
  }
  Hold(const Hold&) = delete;
  Hold& operator=(const Hold&) = delete;

  ~Hold() {
    const std::scoped_lock lock(signal_->mutex);
    slot_->leases.erase(ticket_);
    slot_->last_used = Clock::now();
    if (slot_->is_idle()) signal_->raise();
  }

 private:
  std::shared_ptr<Signal> signal_;
  std::shared_ptr<Slot> slot_;
  uint64_t ticket_;
};

/// A model that requests wait for.
struct ModelPool::Load {
  struct Waiting {
    ModelWaiter waiter;
    ModelLease lease;
  };

  LocalModel file;
  uint64_t ticket = 0;
  std::list<Waiting> requests;
};

namespace {

/// A name may come to stand for a newer file.
bool is_same_model(const LocalModel& a, const LocalModel& b) {
  return a.name == b.name && a.digest == b.digest;
}

bool generates_text(const LocalModel& model) { return kind_of(model) == ModelKind::Generator; }

std::vector<Plan> plans_of(const auto& slots) {
  std::vector<Plan> plans;
  for (const auto& slot : slots) plans.push_back(slot->served->plan());
  return plans;
}

}  // namespace

ModelPool::ModelPool(LoadSettings settings, PoolLimits limits, const PromptCache* prompt_cache)
    : settings_(std::move(settings)),
      limits_(limits),
      prompt_cache_(prompt_cache),
      signal_(std::make_shared<Signal>()),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

ModelPool::ModelPool(LocalModel file, ServedModel& model, const PromptCache* prompt_cache)
    : fixed_(file),
      prompt_cache_(prompt_cache),
      signal_(std::make_shared<Signal>()),
      slots_{std::make_shared<Slot>()} {
  slots_.front()->file = std::move(file);
  slots_.front()->served = &model;
}

ModelPool::~ModelPool() {
  thread_ = {};
  for (const std::shared_ptr<Slot>& slot : slots_) slot->owner.reset();
}

std::vector<LocalModel> ModelPool::list() const {
  std::vector<LocalModel> all = fixed_ ? std::vector{*fixed_} : local_models();
  std::stable_partition(all.begin(), all.end(), generates_text);
  return all;
}

LocalModel ModelPool::find(std::string_view name) const {
  if (fixed_) return *fixed_;
  if (!name.empty()) return find_local_model(name);
  const std::vector<LocalModel> all = list();
  if (all.size() != 1 && std::ranges::count_if(all, generates_text) != 1)
    fail("the request names no 'model'; GET /v1/models lists the {} local ones", all.size());
  return find_local_model(all.front().name);
}

ModelLease ModelPool::acquire(const LocalModel& file, ModelWaiter waiter) {
  const std::scoped_lock lock(signal_->mutex);
  if (fixed_) return lease(slots_.front(), std::nullopt);
  if (const std::shared_ptr<Slot> slot = open_slot(file)) return lease(slot, waiter.keep_alive);
  forget_departed_waiters();
  auto load =
      std::ranges::find_if(loads_, [&](const Load& other) { return is_same_model(other.file, file); });
  if (load == loads_.end()) {
    load = loads_.insert(load, {file, ++tickets_});
    signal_->raise();
  }
  load->requests.push_back({std::move(waiter)});
  return nullptr;
}

void ModelPool::unload(const LocalModel& file) {
  const std::scoped_lock lock(signal_->mutex);
  for (const std::shared_ptr<Slot>& slot : slots_) {
    if (!fixed_ && slot->file.name == file.name) slot->keep_alive = KeepAlive::zero();
  }
  signal_->raise();
}

PoolStatus ModelPool::status() const {
  const std::scoped_lock lock(signal_->mutex);
  PoolStatus status{.loads = finished_loads_, .failed_loads = failed_loads_, .failure = failure_};
  if (prompt_cache_ != nullptr) status.prompt_cache = prompt_cache_->stats();
  for (const std::shared_ptr<Slot>& slot : slots_) {
    if (!status.failure) status.failure = slot->served->failure();
    if (slot->has_expired()) continue;
    const auto unused = slot->is_idle() ? Clock::now() - slot->last_used : Clock::duration::zero();
    status.loaded.push_back({slot->file, slot->served->plan(), slot->served->stats(),
                             slot->keep_alive - std::chrono::duration_cast<KeepAlive>(unused)});
  }
  for (const Load& load : loads_) {
    status.loading.push_back(load.file.name);
    status.waiting += load.requests.size();
  }
  return status;
}

/// The model's slot, if it takes new requests. One that is in a load's way does so until the requests that
/// came before that load have ended. So one long reply holds up no short ones, and no stream of requests
/// keeps a load waiting for ever.
std::shared_ptr<ModelPool::Slot> ModelPool::open_slot(const LocalModel& file) const {
  const auto found =
      std::ranges::find_if(slots_, [&](const auto& slot) { return is_same_model(slot->file, file); });
  if (found == slots_.end() || (*found)->served->failure()) return nullptr;
  const auto has_earlier_request = [&](const std::shared_ptr<Slot>& slot) {
    return !slot->is_idle() && *slot->leases.begin() < slot->in_the_way_of;
  };
  return !(*found)->is_in_the_way() || std::ranges::any_of(slots_, has_earlier_request) ? *found : nullptr;
}

ModelLease ModelPool::lease(const std::shared_ptr<Slot>& slot, std::optional<KeepAlive> keep_alive) {
  if (slot->has_expired()) slot->keep_alive = limits_.keep_alive;
  slot->keep_alive = keep_alive.value_or(slot->keep_alive);
  slot->last_used = Clock::now();
  return {std::make_shared<Hold>(signal_, slot, ++tickets_), slot->served};
}

void ModelPool::forget_departed_waiters() {
  for (Load& load : loads_)
    load.requests.remove_if([](const Load::Waiting& request) { return request.waiter.has_left(); });
}

void ModelPool::run(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    try {
      tidy();
      std::unique_lock lock(signal_->mutex);
      loads_.remove_if([](const Load& load) { return load.requests.empty(); });
      const std::optional<LocalModel> next =
          loads_.empty() ? std::nullopt : std::optional(loads_.front().file);
      lock.unlock();
      next ? load_first(*next, stop) : wait_for_change(stop);
    } catch (const std::bad_alloc&) {
      wait_for_change(stop);
    }
  }
}

/// Expiry, a failed engine and a client that leaves raise no signal, so it also returns after a second.
void ModelPool::wait_for_change(const std::stop_token& stop) {
  std::unique_lock lock(signal_->mutex);
  signal_->changed.wait_for(lock, stop, std::chrono::seconds(1),
                            [&] { return std::exchange(signal_->has_changed, false); });
}

void ModelPool::resume_waiters() {
  std::list<Load::Waiting> granted;
  std::unique_lock lock(signal_->mutex);
  forget_departed_waiters();
  for (Load& load : loads_) {
    const std::shared_ptr<Slot> slot = open_slot(load.file);
    while (slot != nullptr && !load.requests.empty()) {
      load.requests.front().lease = lease(slot, load.requests.front().waiter.keep_alive);
      granted.splice(granted.end(), load.requests, load.requests.begin());
    }
  }
  lock.unlock();
  for (Load::Waiting& request : granted) request.waiter.resume(std::move(request.lease), nullptr);
}

void ModelPool::unload_idle(const std::function<const char*(const Slot&)>& reason) {
  while (true) {
    std::unique_lock lock(signal_->mutex);
    const char* why = nullptr;
    const auto found = std::ranges::find_if(
        slots_, [&](const auto& slot) { return slot->is_idle() && (why = reason(*slot)) != nullptr; });
    if (found == slots_.end()) return;
    if (auto failure = (*found)->served->failure()) failure_ = std::move(failure);
    const std::shared_ptr<Slot> slot = std::move(*found);
    slots_.erase(found);
    lock.unlock();
    slot->owner.reset();
    return_freed_memory();
    log_info(fmt::format("Unloaded {}, {}", printable(slot->file.name), why));
  }
}

void ModelPool::tidy() {
  resume_waiters();
  unload_idle([](const Slot& slot) {
    if (slot.served->failure()) return "since its engine has stopped";
    return slot.has_expired() ? "which was idle" : nullptr;
  });
}

void ModelPool::add_slot(const LocalModel& file, const std::stop_token& stop) {
  const auto cancel_on_stop = [&](std::string_view /*what*/, uint64_t /*done*/, uint64_t /*total*/) {
    if (stop.stop_requested()) fail("the server is stopping");
  };
  const auto slot = std::make_shared<Slot>();
  slot->file = file;
  slot->owner = std::make_unique<PooledModel>(file, settings_);
  // If a device has less memory than it reports, one more model leaves for each further attempt.
  for (size_t max_others = limits_.max_models - 1; slot->served == nullptr; max_others = slots_.size() - 1) {
    if (!make_room(file, *slot->owner, max_others, stop)) return;
    slot->served = slot->owner->load(plans_of(slots_), cancel_on_stop);
  }
  const std::scoped_lock lock(signal_->mutex);
  slot->keep_alive = limits_.keep_alive;
  slot->last_used = Clock::now();
  slots_.push_back(slot);
  ++finished_loads_;
  failure_.reset();
}

void ModelPool::load_first(const LocalModel& file, const std::stop_token& stop) {
  std::exception_ptr failure;
  try {
    add_slot(file, stop);
  } catch (const std::exception& error) {
    const std::string message = fmt::format("cannot load {}: {}", printable(file.name), error.what());
    log_warning(message);
    failure = std::make_exception_ptr(Error(message));
  }

  std::list<Load::Waiting> refused;
  std::unique_lock lock(signal_->mutex);
  for (const std::shared_ptr<Slot>& slot : slots_) slot->in_the_way_of = 0;
  if (failure) {
    ++failed_loads_;
    refused = std::move(loads_.front().requests);
    loads_.pop_front();
  }
  lock.unlock();
  for (const Load::Waiting& request : refused) request.waiter.resume(nullptr, failure);
}

bool ModelPool::make_room(const LocalModel& file, const PooledModel& model, size_t max_others,
                          const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    tidy();
    const Slots order = in_order_of_unloading(file);
    const bool replaces = !order.empty() && order.front()->file.name == file.name;
    const size_t surplus = order.size() - std::min(order.size(), max_others);
    const size_t count = std::max({model.models_in_the_way(plans_of(order)), surplus, size_t{replaces}});

    std::unique_lock lock(signal_->mutex);
    if (loads_.front().requests.empty()) return false;
    if (count == 0) return true;
    for (size_t i = 0; i < order.size(); ++i) order[i]->in_the_way_of = i < count ? loads_.front().ticket : 0;
    // Nothing is unloaded until all can be, since the request may leave meanwhile.
    const bool are_idle = std::all_of(order.begin(), order.begin() + count, std::mem_fn(&Slot::is_idle));
    lock.unlock();
    if (are_idle) {
      unload_idle([](const Slot& slot) { return slot.is_in_the_way() ? "to make room" : nullptr; });
    } else {
      wait_for_change(stop);
    }
  }
  return false;
}

/// First an older file of the newcomer's name, then the idle models, and then those in use. Within each
/// group, one that has been waited for comes first, and then the least recently used.
ModelPool::Slots ModelPool::in_order_of_unloading(const LocalModel& newcomer) const {
  const std::scoped_lock lock(signal_->mutex);
  Slots order = slots_;
  std::ranges::sort(order, {}, [&](const std::shared_ptr<Slot>& slot) {
    return std::tuple(slot->file.name != newcomer.name, !slot->is_idle(), !slot->is_in_the_way(),
                      slot->last_used);
  });
  return order;
}

}  // namespace trivet
