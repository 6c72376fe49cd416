#include "backends/common/nccl.h"

#include <set>

#include "base/fail.h"
#include "base/log.h"
#include "base/os/shared_library.h"
#include "device/device.h"

namespace trivet::common {
namespace {

/// The functions of NCCL 2 that are used. Each gives 0 on success.
struct Nccl {
  using Communicator = void*;
  static constexpr int kBytes = 0;  // ncclInt8

  explicit Nccl(const std::filesystem::path& library) : name(library.filename()) {
    const auto load = [&]<class Function>(Function& function, const char* symbol) {
      function = reinterpret_cast<Function>(load_symbol(library, symbol));
    };
    load(start, "ncclCommInitAll");
    load(end, "ncclCommDestroy");
    load(open_group, "ncclGroupStart");
    load(close_group, "ncclGroupEnd");
    load(all_gather, "ncclAllGather");
    load(describe, "ncclGetErrorString");
  }

  void check(int status, const char* doing) const {
    if (status != 0)
      fail("{} failed while {}: {}; NCCL_DEBUG=WARN shows more", name, doing, describe(status));
  }

  std::string name;
  int (*start)(Communicator* each, int count, const int* ordinals) = nullptr;
  int (*end)(Communicator) = nullptr;
  int (*open_group)() = nullptr;
  int (*close_group)() = nullptr;
  int (*all_gather)(const void* part, void* whole, size_t count, int type, Communicator,
                    void* stream) = nullptr;
  const char* (*describe)(int status) = nullptr;
};

class NcclCollective final : public Collective {
 public:
  NcclCollective(Nccl nccl, std::vector<NcclRank> ranks)
      : nccl_(std::move(nccl)), ranks_(std::move(ranks)), communicators_(ranks_.size()) {
    std::vector<int> ordinals;
    for (const NcclRank& rank : ranks_) ordinals.push_back(rank.ordinal);
    nccl_.check(nccl_.start(communicators_.data(), static_cast<int>(ordinals.size()), ordinals.data()),
                "starting");
  }

  NcclCollective(const NcclCollective&) = delete;
  NcclCollective& operator=(const NcclCollective&) = delete;

  ~NcclCollective() override {
    for (const Nccl::Communicator communicator : communicators_) nccl_.end(communicator);
  }

  /// One thread drives all ranks, so their calls must be grouped, or the first would wait for the second.
  void all_gather(std::span<const Span> buffers) override {
    check_buffers(buffers);
    const size_t part = buffers.front().size / ranks_.size();
    nccl_.check(nccl_.open_group(), "gathering");
    int status = 0;
    for (size_t i = 0; i < ranks_.size() && status == 0; ++i) {
      std::byte* whole = buffers[i].data;
      status =
          nccl_.all_gather(whole + i * part, whole, part, Nccl::kBytes, communicators_[i], ranks_[i].stream);
    }
    const int closed = nccl_.close_group();
    nccl_.check(status != 0 ? status : closed, "gathering");
  }

 private:
  void check_buffers(std::span<const Span> buffers) const {
    if (buffers.size() != ranks_.size())
      fail("internal error: {} buffers are gathered among {} streams", buffers.size(), ranks_.size());
    for (size_t i = 0; i < buffers.size(); ++i) {
      if (buffers[i].device != ranks_[i].device)
        fail("internal error: {} was given a foreign pointer to gather", ranks_[i].device->info().name);
      if (buffers[i].size != buffers.front().size || buffers[i].size % buffers.size() != 0)
        fail("internal error: the buffers to gather do not all have {} equal parts", buffers.size());
    }
  }

  Nccl nccl_;
  std::vector<NcclRank> ranks_;
  std::vector<Nccl::Communicator> communicators_;
};

std::optional<Nccl> load_if_present(const std::filesystem::path& library) {
  try {
    return Nccl(library);
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace

std::unique_ptr<Collective> create_nccl_collective(const std::filesystem::path& library,
                                                   std::vector<NcclRank> ranks) {
  std::set<int> cards;
  for (const NcclRank& rank : ranks) cards.insert(rank.ordinal);
  if (cards.empty() || cards.size() < ranks.size()) return nullptr;
  std::optional<Nccl> nccl = load_if_present(library);
  if (!nccl) return nullptr;
  try {
    return std::make_unique<NcclCollective>(std::move(*nccl), std::move(ranks));
  } catch (const Error& error) {
    log_warning(std::string(error.what()) + ". Plain copies are used instead");
    return nullptr;
  }
}

}  // namespace trivet::common
