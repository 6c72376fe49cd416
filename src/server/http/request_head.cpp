#include "server/http/request_head.h"

#include <algorithm>
#include <string>

#include "base/ascii.h"
#include "base/comma_list.h"

namespace trivet {
namespace {

HttpRequest request_for(std::string_view method, std::string_view target) {
  const size_t mark = std::min(target.find('?'), target.size());
  return {.method = std::string(method),
          .path = std::string(target.substr(0, mark)),
          .query = std::string(target.substr(std::min(mark + 1, target.size())))};
}

HttpRequest request_in(std::string_view bytes) {
  const size_t space = bytes.find(" /");
  if (space > bytes.find_first_of(" \r\n") || space == std::string_view::npos) return {};
  const std::string_view rest = bytes.substr(space + 1);
  return request_for(bytes.substr(0, space), rest.substr(0, rest.find_first_of(" \r\n")));
}

std::string peer_of(const boost::asio::ip::tcp::socket& socket) {
  namespace asio = boost::asio;
  boost::system::error_code ignored;
  asio::ip::address address = socket.remote_endpoint(ignored).address();
  if (address.is_v6() && address.to_v6().is_v4_mapped())
    address = asio::ip::make_address_v4(asio::ip::v4_mapped, address.to_v6());
  return address.is_loopback() ? "loopback" : address.to_string();
}

}  // namespace

HttpRequest request_head(const boost::beast::http::request_header<>& parsed, std::string_view unparsed,
                         const boost::asio::ip::tcp::socket& socket) {
  HttpRequest request = parsed.target().empty()
                            ? request_in(unparsed)
                            : request_for(std::string{parsed.method_string()}, std::string{parsed.target()});
  for (const auto& field : parsed)
    add_to_list(request.headers[ascii_lower(std::string{field.name_string()})], std::string{field.value()});
  request.peer = peer_of(socket);
  return request;
}

}  // namespace trivet
