// The kernel library's module for CUDA and HIP, whose runtimes have a current device and plain handles for
// streams.
#pragma once

#include <map>
#include <memory>

#include "capi/kernels/module.h"

namespace trivet::library {

/// `describe` makes a card's queue from its ordinal, and the other two are the backend's factories.
template <auto describe, auto hyper_ops, auto recurrent_ops>
void run_on_card(int ordinal, void* stream, const Work& work) {
  struct Card {
    explicit Card(int which) : queue(describe(which)) {}

    decltype(describe(0)) queue;
    std::unique_ptr<HyperOps> hyper = hyper_ops(queue);
    std::unique_ptr<RecurrentOps> recurrent = recurrent_ops(queue);
  };
  // Each thread has its own cache, because every call changes the queue's stream.
  thread_local std::map<int, Card> cards;
  Card& card = cards.try_emplace(ordinal, ordinal).first->second;
  card.queue.stream = static_cast<decltype(card.queue.stream)>(stream);
  work({*card.hyper, *card.recurrent});
}

}  // namespace trivet::library
