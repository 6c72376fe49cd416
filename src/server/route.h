// The interface between the router and a protocol.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "server/http/exchange.h"
#include "serving/served_model.h"
#include "text/json/json.h"

namespace trivet {

/// Puts one reply into a protocol's objects or events. Only the I/O thread calls it.
class ReplyWriter {
 public:
  virtual ~ReplyWriter() = default;

  /// The job is in the queue. A stream sends its headers now.
  virtual void start(Responder& responder) = 0;
  virtual void write(Responder& responder, const JobOutput& output) = 0;
  virtual void finish(Responder& responder, const JobEnd& end) = 0;
};

/// Empty once a job has taken the request over.
using RouteAnswer = std::optional<HttpResponse>;

struct RouteRequest {
  const HttpRequest& http;
  ServedModel& model;
  std::shared_ptr<Exchange> exchange;
  /// See AccessRules::client_of.
  std::string client;

  /// For Job::cache_scope. Requests share cached prefixes only if they have one client and one salt.
  std::string cache_scope(std::string_view salt) const;
  /// Queues the job, whose reply goes to the client through the writer. Throws as Scheduler::submit does.
  void submit(Job job, std::shared_ptr<ReplyWriter> writer) const;
};

HttpResponse json_response(const Json& body, int status = 200);

}  // namespace trivet
