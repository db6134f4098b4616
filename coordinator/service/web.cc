#include "coordinator/service/web.h"

#include <sodium/utils.h>

#include "coordinator/service/views.h"
#include "coordinator/web/page.h"
#include "support/error.h"
#include "support/http.h"
#include "support/lines.h"
#include "support/log.h"
#include "support/secret.h"
#include "support/text.h"

namespace tunefarm::coordinator {
namespace {

constexpr int kUsualPort = 7480;
constexpr const char* kJson = "application/json";

http::Response error(int status, const std::string& reason) {
  return {status, error_json(reason), kJson};
}

/// A link has it in its query. A program sends it as a bearer token, and a browser that was given
/// no link as the password of any user.
std::string token_in(const http::Request& request) {
  if (std::string token = request.parameter("token"); !token.empty()) {
    return token;
  }
  const Line header{0, request.authorization};
  std::string given = header.rest();
  if (header.word() != "Basic") {
    return given;
  }
  std::string pair(given.size(), '\0');
  std::size_t length = 0;
  ::sodium_base642bin(reinterpret_cast<unsigned char*>(pair.data()), pair.size(), given.data(),
                      given.size(), nullptr, &length, nullptr, sodium_base64_VARIANT_ORIGINAL);
  pair.resize(length);
  return pair.substr(pair.find(':') + 1);
}

http::Response refused(const wire::Refusal& refusal) {
  const std::map<wire::Refusal::Cause, int> statuses{{wire::Refusal::FAILED, 500},
                                                     {wire::Refusal::BAD_REQUEST, 400},
                                                     {wire::Refusal::UNKNOWN_JOB, 404},
                                                     {wire::Refusal::DENIED, 403},
                                                     {wire::Refusal::BUSY, 503}};
  return error(statuses.at(refusal.cause()), refusal.reason());
}

http::Response look_up(Portal& portal, const http::Request& request) try {
  wire::Envelope question;
  wire::Best& best = *question.mutable_best();
  if (request.method == "POST") {
    best = parse_lookup(request.body);
  } else {
    best.set_target(printable(request.parameter("target")));
    best.set_device(printable(request.parameter("device")));
    for (const std::string& key : split_text(request.parameter("keys"), ",")) {
      best.add_keys(printable(key));
    }
  }
  const wire::Envelope answer = portal.ask(question);
  return answer.has_refusal() ? refused(answer.refusal())
                              : http::Response{200, lookup_json(best, answer.winners()), kJson};
} catch (const InputError& complaint) {
  return error(400, complaint.what());
}

http::Response route(Portal& portal, const http::Request& request) {
  const bool reads = request.method == "GET" || request.method == "HEAD";
  if (request.path == "/api/v1/lookup" && (reads || request.method == "POST")) {
    return look_up(portal, request);
  }
  if (!reads) {
    return error(405, "the API is read-only");
  }
  if (request.path == "/") {
    return {200, dashboard_page(), "text/html", {"X-Frame-Options: DENY"}};
  }
  const std::map<std::string, wire::View::Subject> subjects{
      {"/api/v1/jobs", wire::View::JOBS},
      {"/api/v1/workers", wire::View::WORKERS},
      {"/api/v1/devices", wire::View::DEVICES}};
  constexpr std::string_view kJob = "/api/v1/jobs/";
  wire::Envelope question;
  if (subjects.contains(request.path)) {
    question.mutable_view()->set_subject(subjects.at(request.path));
  } else if (request.path.starts_with(kJob) && parse_integer(request.path.substr(kJob.size()))) {
    question.mutable_view()->set_subject(wire::View::JOB);
    question.mutable_view()->set_job(*parse_integer(request.path.substr(kJob.size())));
  } else {
    return error(404,
                 "the routes under /api/v1 are lookup, jobs, jobs/NUMBER, workers and devices");
  }
  const wire::Envelope answer = portal.ask(question);
  return answer.has_refusal() ? refused(answer.refusal())
                              : http::Response{200, answer.document().json(), kJson};
}

}  // namespace

void serve_web(const std::string& address, const std::string& token_file,
               const std::shared_ptr<Portal>& portal) {
  const std::string token = token_file.empty() ? "" : read_token(token_file);
  if (token.empty() && address.find(':') != std::string::npos && !http::is_loopback(address)) {
    throw InputError("--http {} is open to other hosts, so it needs --http-token-file",
                     printable(address));
  }
  const std::string url = http::serve(address, kUsualPort, 8, [=](const http::Request& request) {
    if (!token.empty() && !same_secret(token, token_in(request))) {
      http::Response response =
          error(401, "give the farm's token: as ?token=TOKEN, a bearer token or a password");
      response.headers = {"WWW-Authenticate: Basic realm=\"tunefarm\""};
      return response;
    }
    // Or else any web page could read it, through a name of its own that points to this host.
    if (token.empty() && !http::is_loopback(request.host)) {
      return error(403, "without a token, the host must be localhost or 127.0.0.1");
    }
    if (token.empty() && !http::comes_from_own_user(request, address)) {
      return error(
          403,
          "without a token, only the coordinator's own user may read; give it --http-token-file");
    }
    return route(*portal, request);
  });
  if (url.empty()) {
    throw InputError("cannot serve HTTP on '{}': give a free HOST:PORT, or 'off'",
                     printable(address));
  }
  log::info("dashboard at {}/", url);
}

}  // namespace tunefarm::coordinator
