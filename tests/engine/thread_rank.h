#pragma once

#include <array>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>
#include <vector>

#include "engine/evaluation.h"
#include "engine/ranks/follower.h"
#include "engine/ranks/leader.h"

namespace trivet::test {

/// Rank 1 of a job, on a thread of this process and on the CPU. It speaks the ranks' protocol without MPI.
class ThreadRank {
 public:
  /// Keeps a reference to the model.
  explicit ThreadRank(const Model& model)
      : thread_([this, &model] { follow(follower_end_, model, cpu(), {.threads = 1}); }) {}

  Leader& leader() { return leader_; }

 private:
  struct Inboxes {
    std::mutex mutex;
    std::condition_variable arrived;
    std::array<std::deque<std::vector<std::byte>>, 2> messages;
  };

  class End final : public Communicator {
   public:
    End(Inboxes& inboxes, int own_rank) : inboxes_(inboxes), rank_(own_rank) {}

    int rank() const override { return rank_; }
    int size() const override { return 2; }
    int local_rank() const override { return rank_; }
    std::string machine() const override { return "localhost"; }

    void send(int to, std::span<const std::byte> message) override {
      const std::scoped_lock lock(inboxes_.mutex);
      inboxes_.messages.at(to).emplace_back(message.begin(), message.end());
      inboxes_.arrived.notify_all();
    }

    void receive(int /*from*/, std::vector<std::byte>& message) override {
      std::unique_lock lock(inboxes_.mutex);
      auto& inbox = inboxes_.messages.at(rank_);
      inboxes_.arrived.wait(lock, [&] { return !inbox.empty(); });
      message = std::move(inbox.front());
      inbox.pop_front();
    }

   private:
    Inboxes& inboxes_;
    int rank_;
  };

  Inboxes inboxes_;
  End leader_end_{inboxes_, 0};
  End follower_end_{inboxes_, 1};
  std::jthread thread_;
  /// Destroyed first, which tells the thread to end.
  Leader leader_{leader_end_};
};

}  // namespace trivet::test
