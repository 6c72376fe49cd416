// The server's answers when its device is lost. tests/python has the rest, over real sockets.
#include <future>

#include "fixtures/evaluation.h"
#include "fixtures/faulty_device.h"
#include "fixtures/tiny_model.h"
#include "fixtures/toy_vocabulary.h"
#include "server/request_log.h"
#include "server/router.h"

namespace trivet::test {
namespace {

class PlainExchange final : public Exchange, private Responder {
 public:
  void post(std::function<void(Responder&)> work) override { work(*this); }
  void run_on_worker(std::function<void()> task) override { task(); }
  bool is_abandoned() const noexcept override { return false; }
  RequestLog& log() override { return log_; }

  std::promise<HttpResponse> answer;

 private:
  void respond(HttpResponse response) override { answer.set_value(std::move(response)); }
  void open_stream(HttpResponse head, std::string /*ping*/) override { respond(std::move(head)); }
  void write(std::string_view /*bytes*/) override {}
  void close_stream() override {}

  RequestLog log_{HttpRequest{}};
};

HttpResponse answer_to(Router& router, const HttpRequest& request) {
  const auto exchange = std::make_shared<PlainExchange>();
  std::future<HttpResponse> answer = exchange->answer.get_future();
  router.handle(std::make_shared<HttpRequest>(request), exchange);
  return answer.get();
}

TEST(Health, FailsOnceADeviceIsLost) {
  FaultyDevice gpu(cpu());
  Engine engine(Model(tiny_model()), gpu, cpu(), {});
  const Metadata vocabulary = toy_byte_level("qwen2");
  const Tokenizer tokenizer(vocabulary);
  const HttpRequest health{"GET", "/health"};
  const HttpRequest completion{"POST", "/v1/completions", {}, R"({"prompt": "a", "max_tokens": 2})"};
  gpu.faults.lost = true;
  ServedModel model(engine, tokenizer, vocabulary, {.sampling = [] { return SamplerSettings{}; }});
  ModelPool pool({}, model);
  Router router(pool, {});

  EXPECT_THAT(answer_to(router, completion).body, testing::HasSubstr("TEST0 was lost"));
  for (const HttpRequest& request : {health, completion}) {
    const HttpResponse response = answer_to(router, request);
    EXPECT_EQ(response.status, 503);
    EXPECT_THAT(response.body, testing::HasSubstr("TEST0 was lost"));
  }
}

}  // namespace
}  // namespace trivet::test
