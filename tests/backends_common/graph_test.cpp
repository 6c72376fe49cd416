// Graphs, and the fallback to single launches, on a fake driver that fails where it is told to.

#include <gmock/gmock.h>

#include <string>
#include <vector>

#include "backends/common/api_graph.h"
#include "backends/common/recorder.h"

namespace trivet::common {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

using Launches = std::vector<int>;

struct FakeStream {
  Launches launches;
  bool is_capturing = false;
  /// As under some ROCm releases, a stream whose capture failed takes no more work.
  bool is_spoilt = false;
};

struct FakeApi {
  using GraphHandle = Launches*;
  using ExecutableHandle = Launches*;

  static constexpr int kSuccess = 0;
  static constexpr int kIndependentStream = 0;
  static constexpr int kRelaxedCapture = 0;

  static inline std::string failing_call;
  static inline int live_handles = 0;

  struct Queue {
    FakeStream* stream = nullptr;

    void select() const {}
    static void check(int status, const char* doing) {
      if (status != kSuccess) throw Error(doing);
    }

    void launch(int kernel) const {
      stream->is_spoilt = stream->is_spoilt || (stream->is_capturing && failing_call == "launch");
      check(stream->is_spoilt ? 1 : 0, "launching");
      stream->launches.push_back(kernel);
    }
  };

  template <class Value>
  static int make(const char* call, Value** handle, Value value) {
    if (failing_call == call) return 1;
    *handle = std::make_unique<Value>(std::move(value)).release();
    ++live_handles;
    return kSuccess;
  }

  template <class Value>
  static int destroy(Value* handle) {
    const std::unique_ptr<Value> owner(handle);
    --live_handles;
    return kSuccess;
  }

  static constexpr auto destroy_stream = destroy<FakeStream>;
  static constexpr auto destroy_graph = destroy<Launches>;
  static constexpr auto destroy_executable = destroy<Launches>;

  static int clear_error() { return kSuccess; }
  static int create_stream(FakeStream** stream, int /*flags*/) { return make("create", stream, {}); }

  static int begin_capture(FakeStream* stream, int /*mode*/) {
    stream->is_capturing = failing_call != "begin";
    return stream->is_capturing ? kSuccess : 1;
  }

  static int end_capture(FakeStream* stream, Launches** graph) {
    return stream->is_spoilt ? 1 : make("end", graph, stream->launches);
  }

  static int instantiate_graph(Launches** executable, const Launches* graph, int /*flags*/) {
    return make("instantiate", executable, *graph);
  }

  static int launch_graph(const Launches* executable, FakeStream* stream) {
    stream->launches.insert(stream->launches.end(), executable->begin(), executable->end());
    return kSuccess;
  }
};

class Graphs : public testing::Test {
 protected:
  Graphs() { FakeApi::failing_call.clear(); }
  void TearDown() override { EXPECT_EQ(FakeApi::live_handles, 0); }

  Recorder recorder(bool graphs) {
    return {[this](const auto& work) { return std::make_unique<ApiGraph<FakeApi>>(queue_, work); }, graphs};
  }

  /// Records two launches, and expects that they run at each replay and at no other time.
  bool replays_as_graph(Recorder& recorder) {
    stream_.launches.clear();
    const std::unique_ptr<Recording> recording = recorder.record([this] {
      queue_.launch(1);
      queue_.launch(2);
    });
    EXPECT_THAT(stream_.launches, IsEmpty());
    recording->replay();
    recording->replay();
    EXPECT_THAT(stream_.launches, ElementsAre(1, 2, 1, 2));
    return recording->is_graph();
  }

  FakeStream stream_;
  FakeApi::Queue queue_{&stream_};
};

TEST_F(Graphs, AreMadeOnlyIfWanted) {
  for (const bool wanted : {false, true}) {
    Recorder own = recorder(wanted);
    EXPECT_EQ(replays_as_graph(own), wanted);
  }
}

TEST_F(Graphs, AfterAnyFailureTheWorkIsQueuedAnewAndNoneIsTriedAgain) {
  for (const char* call : {"create", "begin", "launch", "end", "instantiate"}) {
    SCOPED_TRACE(call);
    Recorder own = recorder(true);
    FakeApi::failing_call = call;
    EXPECT_FALSE(replays_as_graph(own));
    FakeApi::failing_call.clear();
    EXPECT_FALSE(replays_as_graph(own));
  }
}

TEST_F(Graphs, AFaultOfTheWorkItselfShowsAtTheReplay) {
  const std::unique_ptr<Recording> recording = recorder(true).record([] { throw Error("too many tokens"); });
  EXPECT_THAT([&] { recording->replay(); }, testing::ThrowsMessage<Error>("too many tokens"));
}

}  // namespace
}  // namespace trivet::common
