#include "server/completion.h"

#include <utility>

namespace trivet {

void Completion::on_output(JobOutput output) {
  for (const ReplyEvent& event : output.events) unwritten_.reply.add(event);
  if (settings_.top_logprobs && output.choice) unwritten_.choices.push_back(*output.choice);
  if (settings_.streams && !unwritten_.empty()) {
    exchange_->post([writer = writer_, more = std::exchange(unwritten_, {})](Responder& responder) {
      writer->write(responder, more);
    });
  }
}

void Completion::on_end(const JobEnd& end) {
  exchange_->post([writer = writer_, output = std::move(unwritten_), end](Responder& responder) {
    writer->finish(responder, output, end);
  });
}

}  // namespace trivet
