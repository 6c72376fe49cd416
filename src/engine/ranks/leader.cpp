#include "engine/ranks/leader.h"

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

/// For destructors. A rank that cannot be reached has already given its error.
void send_if_possible(Communicator& communicator, int rank, Request kind) noexcept {
  try {
    communicator.send(rank, request(kind).bytes());
  } catch (const std::exception&) {
    return;
  }
}

class RemoteStage final : public Stage, private Endpoint {
 public:
  RemoteStage(Communicator& communicator, const StagePlan& plan, const Capacity& capacity)
      : communicator_(communicator),
        rank_(plan.budget.rank),
        name_(plan.budget.name),
        slot_bytes_((plan.use.state + plan.use.windows) / capacity.sequences) {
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
  void copy_page(int from, int to) override { tell(request(Request::CopyPage, from, to)); }

  std::vector<std::byte> save_slot(int slot) override {
    // A failure to allocate must come before the question, or its answer would be taken for the next one's.
    answer_.reserve(slot_bytes_);
    return ask(request(Request::SaveSlot, slot));
  }

  void restore_slot(int slot, std::span<const std::byte> saved) override {
    tell(request(Request::RestoreSlot, slot).put_list(saved));
  }

 private:
  const std::string& name() const override { return name_; }
  void open(uint32_t serial) override { tell(request(Request::Open, serial)); }
  void seal(const Parcel& parcel) override { tell(request(Request::Seal, parcel)); }
  void check(const Parcel& parcel, int peer) override { tell(request(Request::Check, parcel, peer)); }

  std::bitset<kMaxDevices> damaged() override {
    return MessageReader(ask(request(Request::Damaged))).get<std::bitset<kMaxDevices>>();
  }

  std::span<const std::byte> download(const Parcel& parcel) override {
    return ask(request(Request::Download, parcel));
  }

  void upload(const Parcel& parcel, std::span<const std::byte> bytes) override {
    tell(request(Request::Upload, parcel).put_list(bytes));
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
  size_t slot_bytes_;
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
  budget.layout = budget.is_cpu ? &cpu_layout : &kGpuLayout;
  budget.rank = rank;
  return budget;
}

std::unique_ptr<Stage> Leader::start_stage(const StagePlan& plan, const Capacity& capacity) {
  return std::make_unique<RemoteStage>(communicator_, plan, capacity);
}

}  // namespace trivet
