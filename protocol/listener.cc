#include "protocol/listener.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <deque>

#include "protocol/transport.h"
#include "support/error.h"

namespace tunefarm {
namespace {

using transport::Endpoint;

constexpr std::size_t kBurst = 256;
constexpr std::size_t kKeyDigits = 64;

/// One socket for each endpoint, so that nobody on TCP can pose as a local peer. A Peer is the
/// door's number, then the key if the door has keys, and then ZeroMQ's routing id.
struct Door {
  Endpoint endpoint;
  Descriptor folder = {};
  Descriptor claim = {};
  zmq::socket_t socket = {};
};

/// ZeroMQ would silently take the path from its owner.
Descriptor claim_path(const Path& path) {
  std::error_code ignored;
  if (std::filesystem::exists(path, ignored) && !std::filesystem::is_socket(path, ignored)) {
    throw InputError("cannot listen on {}: it exists, and is not a socket", path.string());
  }
  make_private_folder(path.parent_path());
  Descriptor claim = open_file(path.string() + ".lock", O_RDONLY | O_CREAT);
  if (!try_lock(claim)) {
    throw Error("another coordinator listens on {}", path.string());
  }
  return claim;
}

}  // namespace

struct Listener::State {
  std::optional<Curve> curve;
  zmq::context_t context = {};
  zmq::socket_t doorman = {};  ///< ZeroMQ asks here about each key.
  std::deque<Door> doors = {};

  void open(const Endpoint& endpoint) {
    Door& door = doors.emplace_back(Door{endpoint});
    door.socket = transport::open_socket(context, zmq::socket_type::router, endpoint);
    door.socket.set(zmq::sockopt::router_mandatory, true);
    if (endpoint.is_tcp()) {
      door.socket.set(zmq::sockopt::curve_server, true);
      door.socket.set(zmq::sockopt::curve_secretkey, key_bytes(curve->own.secret));
      door.socket.set(zmq::sockopt::zap_domain, "tunefarm");
      door.socket.set(zmq::sockopt::router_handover, true);  // A Link that reconnects stays itself.
      door.socket.set(zmq::sockopt::backlog, 4096);
    } else {
      door.claim = claim_path(endpoint.path);
    }
    const std::string address = endpoint.address(door.folder);
    const mode_t mask = ::umask(0177);
    const bool bound = ::zmq_bind(door.socket.handle(), address.c_str()) == 0;
    ::umask(mask);
    if (!bound) {
      throw InputError("cannot listen on {}: {}", endpoint.text,
                       errno == ENODEV ? "give an address or an interface of this host, or *"
                                       : ::zmq_strerror(errno));
    }
  }

  /// The frames are those of ZAP, ZeroMQ's RFC 27.
  void answer_handshakes() {
    for (std::size_t count = 0; count < kBurst; ++count) {
      const std::vector<zmq::message_t> asked = transport::receive_frames(doorman);
      if (asked.empty()) {
        return;
      }
      const std::string key = key_digits(asked.back().to_string_view());
      const bool admitted = asked.at(5).to_string_view() == "CURVE" && curve->admits(key);
      transport::send_frames(
          doorman, {"1.0", asked[1].to_string_view(), admitted ? "200" : "400", "", key, ""});
    }
  }

  /// False if the door has nothing more.
  bool take(std::size_t number, std::vector<Message>& messages) {
    Door& door = doors[number];
    std::vector<zmq::message_t> frames = transport::receive_frames(door.socket);
    if (frames.empty()) {
      return false;
    }
    Message message;
    if (door.endpoint.is_tcp()) {
      const char* key = ::zmq_msg_gets(frames.back().handle(), "User-Id");
      if (key == nullptr || std::string_view(key).size() != kKeyDigits) {
        return true;
      }
      message.key = key;
    }
    message.peer = static_cast<char>(number) + message.key + frames[0].to_string();
    const bool readable =
        frames.size() == 2 &&
        message.envelope.ParseFromArray(frames[1].data(), static_cast<int>(frames[1].size()));
    if (readable && message.envelope.version() == kProtocolVersion) {
      messages.push_back(std::move(message));
      return true;
    }
    wire::Envelope answer = refusal(
        wire::Refusal::BAD_REQUEST,
        readable ? fmt::format("the farm speaks protocol version {}, not {}; use the same release",
                               kProtocolVersion, message.envelope.version())
                 : "that is not a tunefarm message");
    answer.set_request(message.envelope.request());
    transport::send_frames(door.socket,
                           {frames[0].to_string_view(), transport::serialize(std::move(answer))});
    return true;
  }
};

void Listener::check(const std::string& endpoints, bool has_key) {
  for (const Endpoint& endpoint : transport::parse_endpoints(endpoints)) {
    if (endpoint.is_tcp() && !has_key) {
      throw InputError(
          "listening on {} needs --farm-key, since all TCP needs CURVE\n"
          "  'tunefarm keygen --new-farm -o keys' writes keys/coordinator.key and the others",
          endpoint.text);
    }
  }
}

Listener::Listener(const std::string& endpoints, std::optional<Curve> curve)
    : state_(std::make_unique<State>(State{std::move(curve)})) {
  check(endpoints, state_->curve.has_value());
  // Before any door opens: without it, CURVE admits whoever knows the farm's public key.
  state_->doorman = zmq::socket_t(state_->context, zmq::socket_type::rep);
  state_->doorman.set(zmq::sockopt::linger, 0);
  state_->doorman.bind("inproc://zeromq.zap.01");
  for (const Endpoint& endpoint : transport::parse_endpoints(endpoints)) {
    state_->open(endpoint);
  }
}

Listener::~Listener() = default;

bool Listener::send(const Peer& peer, wire::Envelope envelope) {
  Door& door = state_->doors.at(static_cast<unsigned char>(peer.at(0)));
  const std::size_t prefix = 1 + (door.endpoint.is_tcp() ? kKeyDigits : 0);
  return transport::send_frames(door.socket, {std::string_view(peer).substr(prefix),
                                              transport::serialize(std::move(envelope))});
}

std::vector<Message> Listener::receive(Seconds timeout, int wake) {
  std::vector sources{transport::readable(state_->doorman)};
  for (Door& door : state_->doors) {
    sources.push_back(transport::readable(door.socket));
  }
  if (wake >= 0) {
    sources.push_back({nullptr, wake, ZMQ_POLLIN, 0});
  }
  transport::wait_for(std::move(sources), timeout);
  state_->answer_handshakes();
  std::vector<Message> messages;
  for (std::size_t door = 0; door < state_->doors.size(); ++door) {
    for (std::size_t count = 0; count < kBurst && state_->take(door, messages); ++count) {
    }
  }
  return messages;
}

}  // namespace tunefarm
