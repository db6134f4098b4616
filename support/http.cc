#include "support/http.h"

#include <arpa/inet.h>
#include <civetweb.h>
#include <fmt/core.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <memory>
#include <optional>

#include "support/file.h"
#include "support/text.h"

namespace tunefarm::http {
namespace {

std::string host_of(const std::string& address) {
  return address.ends_with(']') ? address : address.substr(0, address.rfind(':'));
}

Response answer(mg_connection* connection) {
  const mg_request_info& info = *::mg_get_request_info(connection);
  const auto text = [](const char* given) { return given == nullptr ? "" : given; };
  Request request{.method = info.request_method,
                  .path = text(info.local_uri),
                  .query = text(info.query_string),
                  .host = text(::mg_get_header(connection, "Host")),
                  .authorization = text(::mg_get_header(connection, "Authorization")),
                  .peer = info.remote_addr,
                  .peer_port = info.remote_port,
                  .own_port = info.server_port};
  if (::mg_get_header(connection, "Expect") != nullptr) {
    ::mg_printf(connection, "HTTP/1.1 100 Continue\r\n\r\n");
  }
  std::array<char, 8192> piece{};
  for (int count = 1; count > 0 && request.body.size() <= kMaxBodyBytes;) {
    count = ::mg_read(connection, piece.data(), piece.size());
    request.body.append(piece.data(), std::max(count, 0));
  }
  if (request.body.size() > kMaxBodyBytes) {
    return {413, fmt::format("a request may have up to {} bytes\n", kMaxBodyBytes)};
  }
  try {
    return (*static_cast<const Handler*>(info.user_data))(request);
  } catch (const std::exception& error) {
    return {500, printable(error.what()) + "\n"};
  }
}

int respond(mg_connection* connection) {
  const Response response = answer(connection);
  const bool head = std::string_view(::mg_get_request_info(connection)->request_method) == "HEAD";
  const std::string text = fmt::format(
      "HTTP/1.1 {} {}\r\nContent-Type: {}; charset=utf-8\r\nContent-Length: {}\r\n"
      "Cache-Control: no-store\r\nX-Content-Type-Options: nosniff\r\nConnection: close\r\n{}\r\n{}",
      response.status, ::mg_get_response_code_text(connection, response.status), response.type,
      response.body.size(),
      join(response.headers, "", [](const std::string& line) { return line + "\r\n"; }),
      head ? "" : response.body);
  ::mg_write(connection, text.data(), text.size());
  return response.status;
}

/// Whether it is one address. CivetWeb would also take a list, and a bare port for all interfaces.
bool is_well_formed(const std::string& address) {
  const std::string host = host_of(address);
  return !host.empty() && host != address && host.find_first_of(", ") == std::string::npos &&
         parse_integer(address.substr(host.size() + 1));
}

/// Asks the kernel whose is this machine's TCP socket with these two ends.
std::optional<uid_t> owner_of(const inet_diag_sockid& ends) {
  const struct {
    nlmsghdr header;
    inet_diag_req_v2 body;
  } question{{sizeof question, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST, 0, 0},
             {AF_INET, IPPROTO_TCP, 0, 0, ~0U, ends}};
  struct {
    nlmsghdr header;
    inet_diag_msg body;
  } answer{};
  const Descriptor kernel(::socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG));
  ::send(kernel.get(), &question, sizeof question, 0);
  ::recv(kernel.get(), &answer, sizeof answer, MSG_DONTWAIT);
  // A closed socket passes for root's, and one that listens on that port stands in for a lost one.
  const bool is_open = answer.header.nlmsg_type == SOCK_DIAG_BY_FAMILY &&
                       answer.body.idiag_inode != 0 && answer.body.idiag_state != TCP_LISTEN;
  return is_open ? std::optional(answer.body.idiag_uid) : std::nullopt;
}

}  // namespace

std::string Request::parameter(const char* name) const {
  std::string value(query.size() + 1, '\0');
  value.resize(
      std::max(::mg_get_var(query.data(), query.size(), name, value.data(), value.size()), 0));
  return value;
}

bool comes_from_own_user(const Request& request, const std::string& address) {
  inet_diag_sockid ends{.idiag_sport = htons(request.peer_port),
                        .idiag_dport = htons(request.own_port),
                        .idiag_src = {},
                        .idiag_dst = {htonl(INADDR_LOOPBACK)},
                        .idiag_if = 0,
                        .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}};
  ::inet_pton(AF_INET, request.peer.c_str(), ends.idiag_src);
  ::inet_pton(AF_INET, host_of(address).c_str(), ends.idiag_dst);
  const std::optional<uid_t> owner = owner_of(ends);
  return owner == ::geteuid() || owner == 0;
}

std::string encoded(const std::string& text) {
  std::string coded(3 * text.size() + 1, '\0');
  coded.resize(std::max(::mg_url_encode(text.c_str(), coded.data(), coded.size()), 0));
  return coded;
}

bool is_loopback(const std::string& address) {
  const std::string host = host_of(address);
  in_addr numeric{};
  return host == "localhost" || host == "[::1]" ||
         (::inet_pton(AF_INET, host.c_str(), &numeric) == 1 && ntohl(numeric.s_addr) >> 24 == 127);
}

std::string serve(const std::string& address, int usual_port, int threads, Handler handler) {
  if (address.empty()) {
    const std::string url = serve(fmt::format("127.0.0.1:{}", usual_port), 0, threads, handler);
    return url.empty() ? serve("127.0.0.1:0", 0, threads, std::move(handler)) : url;
  }
  const std::string count = std::to_string(threads);
  std::array<const char*, 7> options{
      "listening_ports",    address.c_str(), "num_threads", count.c_str(),
      "request_timeout_ms", "3000",          nullptr};
  mg_callbacks callbacks{};
  callbacks.begin_request = respond;
  auto kept = std::make_unique<Handler>(std::move(handler));
  const mg_context* server =
      is_well_formed(address) ? ::mg_start(&callbacks, kept.get(), options.data()) : nullptr;
  if (server == nullptr) {
    return "";
  }
  // Stopping the server takes up to two seconds, which every command would wait for.
  std::ignore = kept.release();
  mg_server_port port{};
  ::mg_get_server_ports(server, 1, &port);
  return fmt::format("http://{}:{}", host_of(address), port.port);
}

}  // namespace tunefarm::http
