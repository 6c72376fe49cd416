#include "engine/ranks/follower.h"

#include <optional>

#include "engine/assembly.h"
#include "engine/ranks/protocol.h"

namespace trivet {
namespace {

class Follower {
 public:
  Follower(Communicator& communicator, const Model& model, Device& device, Device& cpu,
           const EngineOptions& options)
      : communicator_(communicator), model_(model), device_(device), cpu_(cpu), options_(options) {}

  /// Returns false for the last request.
  bool serve(MessageReader message) {
    const auto request = message.get<Request>();
    if (request == Request::Quit) return false;
    if (request == Request::Describe) {
      describe();
    } else if (request == Request::Start) {
      start(message);
    } else if (request == Request::Stop) {
      stage_.reset();
    } else if (request < Request::CopyCache) {
      serve_stage(request, message);
    } else if (request < Request::Open) {
      serve_cache(request, message, *stage_->caches().front());
    } else {
      serve_endpoint(request, message, stage_->endpoint());
    }
    return true;
  }

 private:
  void answer(std::span<const std::byte> bytes) { communicator_.send(0, bytes); }

  void describe() {
    MessageWriter message;
    put_budget(message.put(fingerprint(model_)), budget_of(device_));
    answer(message.bytes());
  }

  void start(MessageReader& message) {
    const auto capacity = message.get<Capacity>();
    stage_ = assemble_part(model_, device_, cpu_, capacity, get_part(message), options_);
    step_.emplace(capacity);
  }

  void serve_stage(Request request, MessageReader& message) {
    if (request == Request::Load) {
      ThreadPool threads(options_.threads);
      stage_->load(threads, [](uint64_t /*bytes*/) {});
    } else if (request == Request::Wait) {
      stage_->wait();
      answer({});
    } else if (request == Request::Step) {
      get_step(message, step_.value(), pages_);
      for (stage_->begin(step_.value()); stage_->advance();) {
      }
    } else if (request == Request::CountExperts) {
      answer(MessageWriter().put(stage_->take_expert_counts()).bytes());
    } else if (request == Request::Results) {
      const int first = message.get<int>();
      answer(stage_->results(first, message.get<int>()));
    } else {
      answer(stage_->logits(message.get<int>()));
    }
  }

  void serve_cache(Request request, MessageReader& message, CacheMemory& cache) {
    const auto kind = message.get<CacheKind>();
    if (request == Request::ZeroCache) return cache.zero(kind, message.get<int>());
    if (request == Request::CopyCache) {
      const int from = message.get<int>();
      return cache.copy(kind, from, message.get<int>());
    }
    std::vector<int32_t> items;
    message.get_list(items);
    ThreadPool this_thread(1);
    if (request == Request::UploadCache) return cache.upload(kind, items, message.get_bytes(), this_thread);
    std::vector<std::byte> bytes(items.size() * cache.item_bytes(kind));
    cache.download(kind, items, bytes, this_thread);
    answer(bytes);
  }

  void serve_endpoint(Request request, MessageReader& message, Endpoint& endpoint) {
    if (request == Request::Open) return endpoint.open(message.get<uint32_t>());
    if (request == Request::Damaged) return answer(MessageWriter().put(endpoint.damaged()).bytes());
    const auto transfer = message.get<Transfer>();
    if (request == Request::AddChecksums) return endpoint.add_checksums(transfer);
    if (request == Request::Check) return endpoint.check(transfer, message.get<int>());
    if (request == Request::Download) return answer(endpoint.download(transfer));
    endpoint.upload(transfer, message.get_bytes());
  }

  Communicator& communicator_;
  const Model& model_;
  Device& device_;
  Device& cpu_;
  const EngineOptions& options_;
  std::optional<Step> step_;
  std::vector<std::vector<int32_t>> pages_;
  std::unique_ptr<Stage> stage_;
};

}  // namespace

void follow(Communicator& communicator, const Model& model, Device& device, Device& cpu,
            const EngineOptions& options) {
  Follower follower(communicator, model, device, cpu, options);
  std::vector<std::byte> message;
  do {
    communicator.receive(0, message);
  } while (follower.serve(MessageReader(message)));
}

}  // namespace trivet
