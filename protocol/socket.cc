#include "protocol/socket.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cctype>
#include <zmq.hpp>

#include "support/error.h"
#include "support/file.h"
#include "support/text.h"

namespace tunefarm {
namespace {

Path socket_path(const std::string& endpoint) {
  const std::string path = endpoint.starts_with("ipc://") ? endpoint.substr(6) : endpoint;
  if (path.empty() || path.starts_with('@') || path == "*" ||
      path.find("://") != std::string::npos) {
    throw InputError(
        "'{}' is not an endpoint like ipc:///path/to/farm.sock\n  the farm has no keys to "
        "authenticate with, so it uses only Unix sockets that their owner alone can open",
        printable(endpoint));
  }
  return std::filesystem::absolute(path);
}

}  // namespace

struct Socket::State {
  explicit State(zmq::socket_type type) : socket(context, type) {
    socket.set(zmq::sockopt::linger, 0);
    socket.set(zmq::sockopt::maxmsgsize, kMaxMessageBytes);
  }

  /// A socket's path holds 107 bytes, so a deep one is reached through its open folder.
  std::string address(const Path& path) {
    if (path.native().size() <= 107) {
      return "ipc://" + path.string();
    }
    folder = open_file(path.parent_path(), O_PATH | O_DIRECTORY);
    return fmt::format("ipc://{}/{}", folder.path(), path.filename().string());
  }

  /// All the frames of the next message. ZeroMQ delivers them together or not at all.
  std::vector<zmq::message_t> frames() {
    std::vector<zmq::message_t> all;
    do {
      if (!socket.recv(all.emplace_back(), zmq::recv_flags::dontwait)) {
        return {};
      }
    } while (all.back().more());
    return all;
  }

  Descriptor folder;
  Descriptor claim;  ///< Held by a listening socket.
  zmq::context_t context;
  zmq::socket_t socket;
};

Socket::Socket(std::unique_ptr<State> state) : state_(std::move(state)) {}
Socket::Socket(Socket&& other) noexcept = default;
Socket::~Socket() = default;

Socket Socket::listen(const std::string& endpoint) {
  const Path path = socket_path(endpoint);
  std::error_code ignored;
  if (std::filesystem::exists(path, ignored) && !std::filesystem::is_socket(path, ignored)) {
    throw InputError("cannot listen on {}: it exists, and is not a socket", path.string());
  }
  make_private_folder(path.parent_path());
  auto state = std::make_unique<State>(zmq::socket_type::router);
  state->claim = open_file(path.string() + ".lock", O_RDONLY | O_CREAT);
  if (!try_lock(state->claim)) {  // ZeroMQ would silently take the path from its owner.
    throw Error("another coordinator listens on {}", path.string());
  }
  state->socket.set(zmq::sockopt::router_mandatory, true);
  const std::string address = state->address(path);
  const mode_t mask = ::umask(0177);
  const bool bound = ::zmq_bind(state->socket.handle(), address.c_str()) == 0;
  ::umask(mask);
  if (!bound) {
    throw Error("cannot listen on {}: {}", path.string(), ::zmq_strerror(::zmq_errno()));
  }
  return Socket(std::move(state));
}

Socket Socket::connect(const std::string& endpoint) {
  const Path path = socket_path(endpoint);
  auto state = std::make_unique<State>(zmq::socket_type::dealer);
  state->socket.set(zmq::sockopt::immediate, true);  // Or stale messages would arrive later.
  state->socket.set(zmq::sockopt::reconnect_ivl, 20);
  state->socket.set(zmq::sockopt::reconnect_ivl_max, 250);
  if (::zmq_connect(state->socket.handle(), state->address(path).c_str()) != 0) {
    throw InputError("cannot connect to {}: {}", path.string(), ::zmq_strerror(::zmq_errno()));
  }
  return Socket(std::move(state));
}

bool Socket::send(wire::Envelope envelope, const Peer& peer) {
  envelope.set_version(kProtocolVersion);
  const std::string bytes = envelope.SerializeAsString();
  if (std::ssize(bytes) > kMaxMessageBytes) {
    throw InputError("a message of {} bytes is over the limit of {}", bytes.size(),
                     kMaxMessageBytes);
  }
  const auto send_frame = [&](const std::string& frame, int flags) {
    return TEMP_FAILURE_RETRY(::zmq_send(state_->socket.handle(), frame.data(), frame.size(),
                                         flags | ZMQ_DONTWAIT)) >= 0;
  };
  return (peer.empty() || send_frame(peer, ZMQ_SNDMORE)) && send_frame(bytes, 0);
}

std::optional<Message> Socket::receive(Seconds timeout, int wake) {
  std::array<zmq::pollitem_t, 2> sources{
      {{state_->socket.handle(), 0, ZMQ_POLLIN, 0}, {nullptr, wake, ZMQ_POLLIN, 0}}};
  const auto wait = std::chrono::ceil<std::chrono::milliseconds>(std::max(timeout, Seconds(0)));
  std::vector<zmq::message_t> frames;
  try {
    zmq::poll(sources.data(), wake < 0 ? 1 : 2, wait);
    frames = state_->frames();
  } catch (const zmq::error_t& error) {
    if (error.num() != EINTR) {
      throw Error("cannot receive: {}", error.what());
    }
  }
  if (frames.empty()) {
    return std::nullopt;
  }
  const bool listening = static_cast<bool>(state_->claim);
  Message message{listening ? frames[0].to_string() : "", {}};
  const bool readable =
      frames.size() == (listening ? 2U : 1U) &&
      message.envelope.ParseFromArray(frames.back().data(), static_cast<int>(frames.back().size()));
  if (readable && (message.envelope.version() == kProtocolVersion || !listening)) {
    return message;
  }
  if (listening) {
    wire::Envelope answer = refusal(
        wire::Refusal::BAD_REQUEST,
        readable ? fmt::format("the farm speaks protocol version {}, not {}; use the same release",
                               kProtocolVersion, message.envelope.version())
                 : "that is not a tunefarm message");
    answer.set_request(message.envelope.request());
    send(std::move(answer), message.peer);
  }
  return std::nullopt;
}

wire::Envelope refusal(wire::Refusal::Cause cause, std::string_view reason) {
  wire::Envelope envelope;
  envelope.mutable_refusal()->set_cause(cause);
  envelope.mutable_refusal()->set_reason(printable(reason));
  return envelope;
}

std::string outcome_name(wire::Outcome outcome) {
  std::string name = wire::Outcome_Name(outcome);
  std::ranges::transform(name, name.begin(), [](char c) { return std::tolower(c); });
  return name;
}

wire::Result success() {
  wire::Result result;
  result.set_outcome(wire::OK);
  return result;
}

wire::Result failure(wire::Outcome outcome, std::string_view reason) {
  constexpr std::size_t kMaxReason = 2000;
  wire::Result result;
  result.set_outcome(outcome);
  result.set_reason(printable(reason.substr(0, kMaxReason)));
  return result;
}

}  // namespace tunefarm
