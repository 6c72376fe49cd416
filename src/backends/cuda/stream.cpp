#include "backends/cuda/stream.h"

#include <type_traits>

#include "base/waiter.h"
#include "kernels/gpu_ops.h"

namespace trivet::cuda {
namespace {

template <class Handle, cudaError_t (*kDestroy)(Handle)>
using Owned =
    std::unique_ptr<std::remove_pointer_t<Handle>, std::integral_constant<decltype(kDestroy), kDestroy>>;

bool is_done(cudaError_t status, const CudaQueue& queue) {
  if (status == cudaErrorNotReady) return false;
  check(status, queue.device_name, "running");
  return true;
}

class CudaEvent final : public Event {
 public:
  explicit CudaEvent(const CudaQueue& queue) : queue_(queue) {
    queue.select();
    cudaEvent_t event = nullptr;
    check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), queue.device_name, "creating an event");
    event_.reset(event);
  }

  void mark() override {
    queue_.select();
    check(cudaEventRecord(event_.get(), queue_.stream), queue_.device_name, "marking an event");
  }

  void wait() override {
    waiter_.until([&] { return is_done(cudaEventQuery(event_.get()), queue_); });
  }

 private:
  const CudaQueue& queue_;
  Owned<cudaEvent_t, cudaEventDestroy> event_;
  Waiter waiter_;
};

class CudaRecording final : public Recording {
 public:
  CudaRecording(const CudaQueue& queue, const std::function<void()>& work) : queue_(queue) {
    queue.select();
    check(cudaStreamBeginCapture(queue.stream, cudaStreamCaptureModeRelaxed), queue.device_name, "recording");
    cudaGraph_t graph = nullptr;
    try {
      work();
    } catch (...) {
      if (cudaStreamEndCapture(queue.stream, &graph) == cudaSuccess) cudaGraphDestroy(graph);
      throw;
    }
    check(cudaStreamEndCapture(queue.stream, &graph), queue.device_name, "recording");
    const Owned<cudaGraph_t, cudaGraphDestroy> owned(graph);
    cudaGraphExec_t executable = nullptr;
    check(cudaGraphInstantiate(&executable, graph), queue.device_name, "preparing a recording");
    executable_.reset(executable);
  }

  void replay() override {
    queue_.select();
    check(cudaGraphLaunch(executable_.get(), queue_.stream), queue_.device_name, "replaying a recording");
  }

 private:
  const CudaQueue& queue_;
  Owned<cudaGraphExec_t, cudaGraphExecDestroy> executable_;
};

class CudaStream final : public Stream {
 public:
  CudaStream(const Device& device, CudaQueue queue, const kernels::KernelTable& table)
      : Stream(device), queue_(std::move(queue)), table_(table) {
    queue_.select();
    check(cudaStreamCreateWithFlags(&queue_.stream, cudaStreamNonBlocking), queue_.device_name,
          "creating a stream");
  }

  ~CudaStream() override {
    cudaStreamSynchronize(queue_.stream);
    cudaStreamDestroy(queue_.stream);
  }

  void synchronize() override {
    waiter_.until([&] { return is_done(cudaStreamQuery(queue_.stream), queue_); });
  }

  std::unique_ptr<Event> create_event() override { return std::make_unique<CudaEvent>(queue_); }

  std::unique_ptr<Ops> create_ops(const OpLimits& limits, const Span& workspace) override {
    return kernels::create_gpu_ops(*this, queue_, table_, limits, workspace);
  }

  std::unique_ptr<Recording> record(std::function<void()> work) override {
    return std::make_unique<CudaRecording>(queue_, work);
  }

 private:
  void queue_copy(const Span& from, const Span& to) override {
    queue_.select();
    check(cudaMemcpyAsync(to.data, from.data, from.size, cudaMemcpyDefault, queue_.stream),
          queue_.device_name, "copying");
  }

  void queue_zero(const Span& span) override {
    queue_.select();
    check(cudaMemsetAsync(span.data, 0, span.size, queue_.stream), queue_.device_name, "clearing memory");
  }

  CudaQueue queue_;
  kernels::KernelTable table_;
  Waiter waiter_;
};

}  // namespace

std::unique_ptr<Stream> create_stream(const Device& device, CudaQueue queue,
                                      const kernels::KernelTable& table) {
  return std::make_unique<CudaStream>(device, std::move(queue), table);
}

}  // namespace trivet::cuda
