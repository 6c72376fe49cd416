// Stands in for NCCL on host memory. Like NCCL, it moves nothing until a group closes.

#include <cstddef>
#include <cstring>
#include <vector>

namespace {

constexpr int kInvalidUsage = 5;
constexpr int kAbsentCard = 99;

struct Communicator {
  size_t rank;
  size_t ranks;
  int ordinal;
};

struct Call {
  const void* part;
  std::byte* whole;
  size_t bytes;
  Communicator communicator;
};

bool in_group = false;
std::vector<Call> calls;

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

int ncclCommInitAll(Communicator** each, int count, const int* ordinals) {
  if (ordinals[0] == kAbsentCard) return kInvalidUsage;
  const auto ranks = static_cast<size_t>(count);
  for (size_t rank = 0; rank < ranks; ++rank) each[rank] = new Communicator{rank, ranks, ordinals[rank]};
  return 0;
}

int ncclCommDestroy(Communicator* communicator) {
  delete communicator;
  return 0;
}

int ncclGroupStart() {
  in_group = true;
  calls.clear();
  return 0;
}

/// Here a stream is the address of its card's ordinal.
int ncclAllGather(const void* part, std::byte* whole, size_t count, int type, Communicator* communicator,
                  const int* stream) {
  if (!in_group || type != 0 || *stream != communicator->ordinal) return kInvalidUsage;
  calls.push_back({part, whole, count, *communicator});
  return 0;
}

int ncclGroupEnd() {
  in_group = false;
  for (const Call& from : calls) {
    if (calls.size() != from.communicator.ranks) return kInvalidUsage;
    for (const Call& to : calls)
      std::memmove(to.whole + from.communicator.rank * from.bytes, from.part, from.bytes);
  }
  return 0;
}

const char* ncclGetErrorString(int /*status*/) { return "invalid usage"; }

}  // extern "C"
#pragma GCC visibility pop
