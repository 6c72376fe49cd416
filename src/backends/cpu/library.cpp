// The kernel library's module for one instruction set.
#include <map>
#include <mutex>

#include "backends/cpu/families.h"
#include "capi/kernels/module.h"

namespace trivet::cpu {
namespace {

struct PoolOps {
  explicit PoolOps(int threads) : pool(threads) {}

  ThreadPool pool;
  std::unique_ptr<HyperOps> hyper = hyper_ops(pool);
  std::unique_ptr<RecurrentOps> recurrent = recurrent_ops(pool);
};

}  // namespace
}  // namespace trivet::cpu

void trivet_run(const trivet_queue& queue, const trivet::library::Work& work) {
  using namespace trivet;
  using namespace trivet::cpu;
  // Never destroyed: a forked process has none of the threads that a pool's destructor waits for.
  static auto& by_thread_count = *new std::map<int, PoolOps>;
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  PoolOps& ops = by_thread_count.try_emplace(queue.threads, queue.threads).first->second;
  work({*ops.hyper, *ops.recurrent});
}
