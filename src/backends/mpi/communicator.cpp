// The Communicator on Open MPI. MPI itself would wait for a silent peer for ever, so ranks exchange
// heartbeats.
#include "link/communicator.h"

#include <mpi.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <chrono>
#include <climits>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>

#include "base/fail.h"
#include "base/os/environment.h"

namespace trivet {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

enum Tag : uint8_t { Data, Heartbeat };

constexpr auto kHeartbeatPeriod = 250ms;

int number_in(const char* variable, int fallback) {
  const std::optional<std::string> text = environment_variable(variable);
  if (!text) return fallback;
  int number = 0;
  const auto [end, error] = std::from_chars(text->data(), text->data() + text->size(), number);
  if (error != std::errc() || *end != 0 || number < 0)
    fail("{} is '{}', but must be a whole number", variable, *text);
  return number;
}

void check_mpi(int status) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(status, text.data(), &length);
  fail("MPI failed: {}; check that every rank's machine is up and can be reached", text.data());
}

class MpiCommunicator final : public Communicator {
 public:
  MpiCommunicator() {
    int threading = 0;
    check_mpi(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &threading));
    if (threading < MPI_THREAD_SERIALIZED) fail("this MPI library was built without support for threads");
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
    MPI_Comm_size(MPI_COMM_WORLD, &size_);
    int length = 0;
    MPI_Get_processor_name(machine_.data(), &length);
    for (int peer = 0; peer < size_; ++peer) {
      if ((peer == 0) != (rank_ == 0)) peers_.push_back({peer});
    }
    heart_ = std::jthread([this](const std::stop_token& stop) { beat(stop); });
  }

  ~MpiCommunicator() override {
    // Finalizing waits for every rank. After an error, leaving without it makes mpirun end the others.
    const bool may_finalize = std::uncaught_exceptions() == 0 && takes_leave();
    heart_.request_stop();
    heart_.join();
    if (may_finalize) MPI_Finalize();
  }

  int rank() const override { return rank_; }
  int size() const override { return size_; }
  int local_rank() const override { return number_in("OMPI_COMM_WORLD_LOCAL_RANK", 0); }
  std::string machine() const override { return machine_.data(); }

  void send(int to, std::span<const std::byte> message) override {
    if (message.size() > INT_MAX) fail("a step is too large to send to another rank; use a smaller -ub");
    complete([&](MPI_Request* request) {
      return MPI_Isend(message.data(), static_cast<int>(message.size()), MPI_BYTE, to, Data, MPI_COMM_WORLD,
                       request);
    });
  }

  void receive(int from, std::vector<std::byte>& message) override {
    int bytes = 0;
    poll([&](int* found) {
      MPI_Status status{};
      check_mpi(MPI_Iprobe(from, Data, MPI_COMM_WORLD, found, &status));
      if (*found != 0) MPI_Get_count(&status, MPI_BYTE, &bytes);
    });
    message.resize(bytes);
    complete([&](MPI_Request* request) {
      return MPI_Irecv(message.data(), bytes, MPI_BYTE, from, Data, MPI_COMM_WORLD, request);
    });
  }

 private:
  struct Peer {
    int rank = 0;
    /// Silence is counted in this rank's own heartbeats, so that suspending the whole job causes no timeout.
    int silent_beats = 0;
    MPI_Request last_beat = MPI_REQUEST_NULL;
    /// A heartbeat is one byte, which says whether its sender is leaving. These are the latest sent and the
    /// latest received.
    bool is_told = false;
    bool has_left = false;

    bool is_settled() const { return is_told && has_left && last_beat == MPI_REQUEST_NULL; }
  };

  /// Waits for all ranks, and ends the heartbeats: MPI_Finalize wants every message received.
  bool takes_leave() noexcept {
    try {
      complete([](MPI_Request* request) { return MPI_Ibarrier(MPI_COMM_WORLD, request); });
      poll([&](int* done) {
        is_leaving_ = true;
        for (Peer& peer : peers_) exchange_beats(peer);
        *done = std::ranges::all_of(peers_, &Peer::is_settled) ? 1 : 0;
      });
      return true;
    } catch (const std::exception&) {
      return false;
    }
  }

  template <class Start>
  void complete(Start start) {
    MPI_Request request = MPI_REQUEST_NULL;
    poll([&](int* done) {
      if (request == MPI_REQUEST_NULL) check_mpi(start(&request));
      check_mpi(MPI_Test(&request, done, MPI_STATUS_IGNORE));
    });
  }

  /// Sleeps for a small share of the time waited so far, so that a quick answer is seen soon and an idle rank
  /// takes no core.
  template <class Test>
  void poll(Test test) {
    for (const Clock::time_point start = Clock::now();;) {
      int done = 0;
      {
        const std::scoped_lock lock(mutex_);
        check_peers();
        test(&done);
      }
      if (done != 0) return;
      const Clock::duration waited = Clock::now() - start;
      if (waited < 200us) {
        std::this_thread::yield();
      } else {
        std::this_thread::sleep_for(std::min<Clock::duration>(waited / 64, 2ms));
      }
    }
  }

  void check_peers() {
    for (const Peer& peer : peers_) {
      if (timeout_ == 0s || peer.silent_beats * kHeartbeatPeriod < timeout_) continue;
      has_given_up_ = true;
      fail(
          "rank {} has not answered for {} s; check its machine and the network, or raise "
          "TRIVET_MPI_TIMEOUT",
          peer.rank, timeout_.count());
    }
  }

  void beat(const std::stop_token& stop) {
    std::condition_variable_any sleep;
    std::unique_lock lock(mutex_);
    const auto is_over = [&] { return stop.stop_requested() || has_given_up_; };
    while (!sleep.wait_for(lock, stop, kHeartbeatPeriod, is_over)) {
      for (Peer& peer : peers_) peer.silent_beats = exchange_beats(peer) ? 0 : peer.silent_beats + 1;
    }
  }

  /// Returns whether the peer was heard. Errors show as silence.
  bool exchange_beats(Peer& peer) const {
    int sent = 0;
    MPI_Test(&peer.last_beat, &sent, MPI_STATUS_IGNORE);
    if (sent != 0 && !peer.is_told) {
      peer.is_told = is_leaving_;
      MPI_Isend(&peer.is_told, 1, MPI_BYTE, peer.rank, Heartbeat, MPI_COMM_WORLD, &peer.last_beat);
    }
    for (bool heard = false;; heard = true) {
      int found = 0;
      MPI_Iprobe(peer.rank, Heartbeat, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
      if (found == 0) return heard;
      MPI_Recv(&peer.has_left, 1, MPI_BYTE, peer.rank, Heartbeat, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
  }

  std::chrono::seconds timeout_{number_in("TRIVET_MPI_TIMEOUT", 30)};
  int rank_ = 0;
  int size_ = 0;
  std::array<char, MPI_MAX_PROCESSOR_NAME> machine_{};
  /// Guards what follows, and every call of MPI.
  std::mutex mutex_;
  std::vector<Peer> peers_;
  bool is_leaving_ = false;
  /// Set after a timeout. A transfer may then be open on a freed buffer, so MPI must not be called again.
  bool has_given_up_ = false;
  std::jthread heart_;
};

}  // namespace
}  // namespace trivet

trivet::Communicator* trivet_communicator() { return std::make_unique<trivet::MpiCommunicator>().release(); }
