#include "engine/ranks/leader.h"

#include <algorithm>
#include <array>
#include <exception>

#include "base/fail.h"
#include "engine/ranks/protocol.h"
#include "kernels/layout.h"

namespace trivet {
namespace {

template <class... Values>
MessageWriter request(Request kind, const Values&... values) {
  MessageWriter message;
  (message.put(kind), ..., message.put(values));
  return message;
}

/// For destructors. A failure is ignored, since the loss of a rank has been reported already.
void send_if_possible(Communicator& communicator, int rank, Request kind) noexcept {
  try {
    communicator.send(rank, request(kind).bytes());
  } catch (const std::exception&) {
    return;
  }
}

/// The CacheMemory of another rank's device.
class RemoteCache final : public CacheMemory {
 public:
  RemoteCache(Communicator& communicator, const StagePlan& plan, const Capacity& capacity)
      : communicator_(communicator),
        rank_(plan.budget.rank),
        item_bytes_{plan.use.paged / capacity.pages(),
                    plan.use.windows / std::max(capacity.window_pages(), 1),
                    plan.use.state / capacity.state_slots()} {}

  void copy(CacheKind kind, int from, int to) override { tell(request(Request::CopyCache, kind, from, to)); }
  void zero(CacheKind kind, int item) override { tell(request(Request::ZeroCache, kind, item)); }

  size_t item_bytes(CacheKind kind) const override { return item_bytes_[static_cast<int>(kind)]; }

  void download(CacheKind kind, std::span<const int32_t> items, std::span<std::byte> bytes,
                ThreadPool& /*threads*/) override {
    // If the allocation failed after the request, its answer would be taken for that of the next request.
    std::vector<std::byte> answer;
    answer.reserve(bytes.size());
    tell(request(Request::DownloadCache, kind).put_list(items));
    communicator_.receive(rank_, answer);
    if (answer.size() != bytes.size())
      throw Error("internal error: another rank sent the wrong part of its cache");
    std::ranges::copy(answer, bytes.begin());
  }

  void upload(CacheKind kind, std::span<const int32_t> items, std::span<const std::byte> bytes,
              ThreadPool& /*threads*/) override {
    tell(request(Request::UploadCache, kind).put_list(items).put_list(bytes));
  }

 private:
  void tell(const MessageWriter& message) { communicator_.send(rank_, message.bytes()); }

  Communicator& communicator_;
  int rank_;
  /// In the order of CacheKind.
  std::array<uint64_t, kCacheKinds> item_bytes_;
};

/// A stage that another rank runs. Each call becomes a request to that rank's Follower.
class RemoteStage final : public Stage, private Endpoint {
 public:
  RemoteStage(Communicator& communicator, const StagePlan& plan, const Capacity& capacity)
      : communicator_(communicator),
        rank_(plan.budget.rank),
        name_(plan.budget.name),
        offloads_experts_(plan.runs_offloaded_experts()),
        cache_(communicator, plan, capacity) {
    MessageWriter start = request(Request::Start, capacity);
    put_part(start, plan.part);
    tell(start);
  }

  ~RemoteStage() override { send_if_possible(communicator_, rank_, Request::Stop); }

  void load(ThreadPool& /*threads*/, const OnLoaded& /*on_loaded*/) override { tell(request(Request::Load)); }
  void wait() override { ask(request(Request::Wait)); }
  Endpoint& endpoint() override { return *this; }

  void begin(const Step& step) override {
    MessageWriter run = request(Request::Step);
    put_step(run, step);
    tell(run);
  }

  bool advance() override { return false; }
  std::span<const std::byte> results(int first, int count) override {
    ask(request(Request::Results, first, count));
    results_.swap(answer_);
    return results_;
  }

  std::span<const std::byte> logits(int row) override { return ask(request(Request::Logits, row)); }
  std::vector<CacheMemory*> caches() override { return {&cache_}; }

  ExpertCounts take_expert_counts() override {
    if (!offloads_experts_) return {};
    return MessageReader(ask(request(Request::CountExperts))).get<ExpertCounts>();
  }

 private:
  const std::string& name() const override { return name_; }
  void open(uint32_t serial) override { tell(request(Request::Open, serial)); }
  void add_checksums(const Transfer& transfer) override { tell(request(Request::AddChecksums, transfer)); }
  void check(const Transfer& transfer, int peer) override { tell(request(Request::Check, transfer, peer)); }

  std::bitset<kMaxDevices> damaged() override {
    return MessageReader(ask(request(Request::Damaged))).get<std::bitset<kMaxDevices>>();
  }

  std::span<const std::byte> download(const Transfer& transfer) override {
    return ask(request(Request::Download, transfer));
  }

  void upload(const Transfer& transfer, std::span<const std::byte> bytes) override {
    tell(request(Request::Upload, transfer).put_list(bytes));
  }

  void tell(const MessageWriter& message) { communicator_.send(rank_, message.bytes()); }

  const std::vector<std::byte>& ask(const MessageWriter& message) {
    tell(message);
    communicator_.receive(rank_, answer_);
    return answer_;
  }

  Communicator& communicator_;
  int rank_;
  std::string name_;
  bool offloads_experts_;
  RemoteCache cache_;
  std::vector<std::byte> answer_;
  std::vector<std::byte> results_;
};

}  // namespace

Leader::~Leader() {
  for (int rank = 1; rank < ranks(); ++rank) send_if_possible(communicator_, rank, Request::Quit);
}

DeviceBudget Leader::budget(int rank, const Model& model, const Layout& cpu_layout) {
  static const kernels::GpuLayout kGpuLayout{};
  communicator_.send(rank, request(Request::Describe).bytes());
  std::vector<std::byte> answer;
  communicator_.receive(rank, answer);
  MessageReader message(answer);
  if (message.get<uint64_t>() != fingerprint(model)) {
    fail(
        "rank {} has another model file than rank 0, or a Trivet that speaks another protocol; give all "
        "machines the same",
        rank);
  }
  DeviceBudget budget = get_budget(message);
  budget.name = fmt::format("{}@{}", budget.name, rank);
  // A Layout cannot be sent, so this assumes that every GPU backend uses kernels::GpuLayout, as all do, and
  // that the rank's CPU has this one's layout. The rank measures its part again with its own before it
  // allocates.
  budget.layout = budget.is_cpu ? &cpu_layout : &kGpuLayout;
  budget.rank = rank;
  return budget;
}

std::unique_ptr<Stage> Leader::start_stage(const StagePlan& plan, const Capacity& capacity) {
  return std::make_unique<RemoteStage>(communicator_, plan, capacity);
}

}  // namespace trivet
