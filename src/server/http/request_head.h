// Turns what has been read of a request's head into an HttpRequest without a body.
#pragma once

#include <string_view>
#include <utility>

// These come after <utility>, which Boost 1.74 uses without including it.
#include <boost/asio/ip/tcp.hpp>
#include <boost/beast/http/message.hpp>

#include "server/http/exchange.h"

namespace trivet {

/// If the parser has refused the head, the method and the path come from the `unparsed` bytes, where those
/// show them.
HttpRequest request_head(const boost::beast::http::request_header<>& parsed, std::string_view unparsed,
                         const boost::asio::ip::tcp::socket& socket);

}  // namespace trivet
