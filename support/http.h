#pragma once

#include <functional>
#include <string>
#include <vector>

/// Just enough of an HTTP server for metrics, a page and an API.
namespace tunefarm::http {

inline constexpr std::size_t kMaxBodyBytes = 1 << 20;

struct Request {
  std::string method;
  std::string path;
  std::string query;
  std::string host;
  std::string authorization;
  std::string body = {};
  std::string peer;  ///< Its IPv4 address.
  int peer_port = 0;
  int own_port = 0;

  /// Its decoded value in the query, or else nothing.
  std::string parameter(const char* name) const;
};

struct Response {
  int status = 200;
  std::string body = {};
  std::string type = "text/plain";
  std::vector<std::string> headers = {};  ///< Whole lines.
};

/// It is called from several threads at once.
using Handler = std::function<Response(const Request&)>;

/// Whether HOST, or HOST:PORT, can only be this machine.
bool is_loopback(const std::string& address);

/// Whether a process of our own user, or of root, sent `request` to the loopback `address`, which
/// is as for `serve`.
bool comes_from_own_user(const Request& request, const std::string& address);

/// `text` as the value in a query.
std::string encoded(const std::string& text);

/// Serves on `address`, which is HOST:PORT, until the process ends. If that is empty, it serves on
/// 127.0.0.1 at `usual_port`, or at a free port if that one is taken. Returns the URL, or nothing
/// if it cannot listen.
std::string serve(const std::string& address, int usual_port, int threads, Handler handler);

}  // namespace tunefarm::http
