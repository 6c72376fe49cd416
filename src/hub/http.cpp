#include "hub/http.h"

#include <curl/curl.h>

#include <algorithm>
#include <array>
#include <exception>
#include <memory>

#include "base/ascii.h"
#include "base/fail.h"
#include "base/os/environment.h"
#include "base/printable.h"

namespace trivet::hub {
namespace {

constexpr long kMaxRedirects = 10;
constexpr long kMaxConnectSeconds = 15;
constexpr long kBufferBytes = 512L * 1024;
constexpr long kPartialContent = 206;

/// The path and the query are left out, as they may hold a signature.
std::string origin_of(std::string_view url) {
  return std::string(url.substr(0, url.find_first_of("/?#", url.find("//") + 2)));
}

std::string escape(std::string_view text, std::string_view kept) {
  std::string escaped;
  for (const char c : text) {
    const bool is_plain = is_ascii_alphanumeric(c) || kept.find(c) != std::string_view::npos;
    escaped += is_plain ? std::string(1, c) : fmt::format("%{:02X}", static_cast<unsigned char>(c));
  }
  return escaped;
}

class Transfer {
 public:
  Transfer(const HttpRequest& request, const BodySink& sink) : request_(request), sink_(sink) {
    if (!curl_) fail("libcurl did not start");
    set(CURLOPT_URL, request.url.c_str());
    set(CURLOPT_USERAGENT, "trivet");
    set(CURLOPT_ERRORBUFFER, message_.data());
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_BUFFERSIZE, kBufferBytes);
    set(CURLOPT_WRITEFUNCTION, &Transfer::on_bytes);
    set(CURLOPT_WRITEDATA, this);
    if (const auto range = request.range)
      set(CURLOPT_RANGE, fmt::format("{}-{}", range->first, range->end - 1).c_str());
    set_limits();
    set_trust();
  }

  HttpResponse run() {
    const CURLcode result = curl_easy_perform(curl_.get());
    if (failure_) std::rethrow_exception(failure_);
    HttpResponse response{.status = status(),
                          .other_origin = other_origin(),
                          .link = header("Link"),
                          .error_code = header("X-Error-Code"),
                          .error_message = header("X-Error-Message")};
    if (result == CURLE_OK || response.status >= (request_.is_confined ? 300 : 400)) return response;
    throw NetworkError(printable(message_[0] != '\0' ? message_.data() : curl_easy_strerror(result)));
  }

 private:
  template <class T>
  void set(CURLoption option, T value) {
    const CURLcode result = curl_easy_setopt(curl_.get(), option, value);
    if (result != CURLE_OK)
      fail("libcurl refused option {}: {}", static_cast<int>(option), curl_easy_strerror(result));
  }

  void set_limits() {
    set(CURLOPT_FOLLOWLOCATION, request_.is_confined ? 0L : 1L);
    if (request_.is_confined) set(CURLOPT_TIMEOUT, static_cast<long>(request_.timeout_seconds));
    set(CURLOPT_MAXREDIRS, kMaxRedirects);
    set(CURLOPT_CONNECTTIMEOUT, std::min<long>(request_.timeout_seconds, kMaxConnectSeconds));
    set(CURLOPT_LOW_SPEED_LIMIT, 1L);
    set(CURLOPT_LOW_SPEED_TIME, static_cast<long>(request_.timeout_seconds));
  }

  void set_trust() {
    set(CURLOPT_PROTOCOLS_STR, request_.url.starts_with("https:") ? "https" : "http,https");
    if (const auto bundle = environment_variable("SSL_CERT_FILE")) set(CURLOPT_CAINFO, bundle->c_str());
    if (const auto folder = environment_variable("SSL_CERT_DIR")) set(CURLOPT_CAPATH, folder->c_str());
    if (request_.token.empty()) return;
    set(CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    set(CURLOPT_XOAUTH2_BEARER, request_.token.c_str());
  }

  long status() const {
    long code = 0;
    curl_easy_getinfo(curl_.get(), CURLINFO_RESPONSE_CODE, &code);
    return code;
  }

  std::string other_origin() const {
    const char* url = nullptr;
    curl_easy_getinfo(curl_.get(), CURLINFO_EFFECTIVE_URL, &url);
    return url == nullptr || origin_of(url) == origin_of(request_.url) ? "" : origin_of(url);
  }

  /// Several lines of one name count as one list.
  std::string header(const char* name) const {
    std::string value;
    curl_header* line = nullptr;
    for (size_t i = 0; curl_easy_header(curl_.get(), name, i, CURLH_HEADER, -1, &line) == CURLHE_OK; ++i)
      value.append(i > 0 ? ", " : "").append(line->value);
    return value;
  }

  /// Taking fewer bytes than were offered ends the transfer. Exceptions must not pass through libcurl.
  static size_t on_bytes(char* bytes, size_t /*one*/, size_t count, void* transfer) {
    Transfer& self = *static_cast<Transfer*>(transfer);
    const HttpResponse response{.status = self.status()};
    if (!response.succeeded()) return 0;
    try {
      const bool is_part = response.status == kPartialContent && self.request_.range;
      self.sink_((is_part ? self.request_.range->first : 0) + self.received_, {bytes, count});
    } catch (...) {
      self.failure_ = std::current_exception();
      return 0;
    }
    self.received_ += count;
    return count;
  }

  const HttpRequest& request_;
  const BodySink& sink_;
  std::array<char, CURL_ERROR_SIZE> message_{};
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> curl_{curl_easy_init(), &curl_easy_cleanup};
  uint64_t received_ = 0;
  std::exception_ptr failure_;
};

}  // namespace

HttpResponse http_get(const HttpRequest& request, const BodySink& sink) {
  return Transfer(request, sink).run();
}

std::string http_host(const std::string& url) {
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> parsed(curl_url(), &curl_url_cleanup);
  char* host = nullptr;
  if ((url.starts_with("http://") || url.starts_with("https://")) &&
      curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), 0) == CURLUE_OK)
    curl_url_get(parsed.get(), CURLUPART_HOST, &host, 0);
  const std::unique_ptr<char, decltype(&curl_free)> owner(host, &curl_free);
  return host != nullptr ? ascii_lower(host) : "";
}

std::string escape_component(std::string_view text) { return escape(text, "-._~"); }

std::string escape_path(std::string_view path) { return escape(path, "/-._~"); }

}  // namespace trivet::hub
