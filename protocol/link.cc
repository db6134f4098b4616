#include "protocol/link.h"

#include <cstring>
#include <deque>
#include <mutex>

#include "protocol/keys.h"
#include "protocol/transport.h"
#include "support/advice.h"
#include "support/error.h"
#include "support/hash.h"
#include "support/text.h"

namespace tunefarm {
namespace {

using transport::Endpoint;

/// One for all of a process's links, since each context has two threads.
std::shared_ptr<zmq::context_t> shared_context() {
  static std::mutex mutex;
  static std::weak_ptr<zmq::context_t> existing;
  const std::scoped_lock lock(mutex);
  std::shared_ptr<zmq::context_t> context = existing.lock();
  if (!context) {
    existing = context = std::make_shared<zmq::context_t>(1, 16'384);
  }
  return context;
}

struct OpenLine {
  Endpoint endpoint;
  Descriptor folder = {};
  zmq::socket_t socket = {};
  zmq::socket_t events = {};  ///< How its attempts and its handshakes end, if it is TCP.

  /// ZeroMQ looks a name up for only one kind of address, so a line that gets nowhere tries the two
  /// in turn. It changes after two failures, between which ZeroMQ waits, but at first after one.
  bool tries_ipv6 = false;
  int failures = 1;
};

KeyFile key_for(const Address& address) {
  if (address.key_file.empty()) {
    throw InputError(
        "{} needs a key: give {}, or set TUNEFARM_KEY\n"
        "  the farm's admin makes one with 'tunefarm keygen'",
        address.endpoints, advice::option("key", "FILE"));
  }
  KeyFile key = read_key(address.key_file);
  if (key.holder.role == roles::kCoordinator) {
    throw InputError("{} is the coordinator's own key, which only listens; use one for a role",
                     address.key_file.string());
  }
  return key;
}

}  // namespace

bool Address::uses_tcp() const {
  return std::ranges::any_of(transport::parse_endpoints(endpoints), &Endpoint::is_tcp);
}

struct Link::State {
  Address address;
  KeyFile key;
  std::shared_ptr<zmq::context_t> context = shared_context();
  std::deque<OpenLine> lines = {};
  bool handshake_fails = false;

  /// Nobody can guess it, and it outlasts a connection, so a lease does too.
  std::string identity = fmt::format("{:x}.{:x}", random_id(), random_id());

  void connect(OpenLine& line) const {
    line.socket = transport::open_socket(*context, zmq::socket_type::dealer, line.endpoint);
    line.socket.set(zmq::sockopt::immediate, true);  // Or stale messages would arrive later.
    line.socket.set(zmq::sockopt::reconnect_ivl, 20);
    line.socket.set(zmq::sockopt::reconnect_ivl_max, 250);
    if (line.endpoint.is_tcp()) {
      line.socket.set(zmq::sockopt::reconnect_ivl, 250);
      if (line.tries_ipv6) {
        line.socket.set(zmq::sockopt::ipv6, true);
      }
      line.socket.set(zmq::sockopt::routing_id, identity);
      line.socket.set(zmq::sockopt::curve_serverkey, key_bytes(key.farm));
      line.socket.set(zmq::sockopt::curve_publickey, key_bytes(key.holder.key));
      line.socket.set(zmq::sockopt::curve_secretkey, key_bytes(key.secret));
      const std::string monitor = fmt::format("inproc://{}", random_id());
      ::zmq_socket_monitor(
          line.socket.handle(), monitor.c_str(),
          ZMQ_EVENT_CONNECT_RETRIED | ZMQ_EVENT_CONNECTED | ZMQ_EVENT_HANDSHAKE_SUCCEEDED |
              ZMQ_EVENT_HANDSHAKE_FAILED_NO_DETAIL | ZMQ_EVENT_HANDSHAKE_FAILED_PROTOCOL |
              ZMQ_EVENT_HANDSHAKE_FAILED_AUTH);
      line.events = zmq::socket_t(*context, zmq::socket_type::pair);
      line.events.set(zmq::sockopt::rcvhwm, 0);
      line.events.connect(monitor);
    }
    if (::zmq_connect(line.socket.handle(), line.endpoint.address(line.folder).c_str()) != 0) {
      throw InputError("cannot connect to {}: {}", printable(line.endpoint.text),
                       ::zmq_strerror(errno));
    }
  }

  /// A monitor that has lost its reader would block ZeroMQ's own thread.
  static void hang_up(OpenLine& line) {
    if (line.events) {
      ::zmq_socket_monitor(line.socket.handle(), nullptr, 0);
    }
  }

  static std::optional<std::uint16_t> next_event(OpenLine& line) {
    const std::vector<zmq::message_t> frames = transport::receive_frames(line.events);
    if (frames.empty()) {
      return std::nullopt;
    }
    std::uint16_t event = 0;
    std::memcpy(&event, frames[0].data(), sizeof event);
    return event;
  }

  void watch(OpenLine& line) {
    bool starts_afresh = false;
    while (const std::optional<std::uint16_t> event = next_event(line)) {
      if (event == ZMQ_EVENT_HANDSHAKE_FAILED_AUTH) {
        throw InputError("the farm at {} refuses the key in {}: it is revoked, or unknown there",
                         line.endpoint.text, address.key_file.string());
      }
      if (event == ZMQ_EVENT_CONNECT_RETRIED) {
        line.failures += line.endpoint.has_host_name() ? 1 : 0;
      } else if (event == ZMQ_EVENT_CONNECTED) {
        line.failures = 0;
      } else {
        handshake_fails = event != ZMQ_EVENT_HANDSHAKE_SUCCEEDED;
        starts_afresh |= event == ZMQ_EVENT_HANDSHAKE_FAILED_PROTOCOL;  // ZeroMQ gives up on that.
      }
    }
    if (line.failures >= 2) {
      line.tries_ipv6 = !line.tries_ipv6;
      line.failures = 0;
      starts_afresh = true;
    }
    if (starts_afresh) {
      hang_up(line);
      connect(line);
    }
  }

  std::optional<wire::Envelope> take() {
    for (OpenLine& line : lines) {
      const std::vector<zmq::message_t> frames = transport::receive_frames(line.socket);
      if (wire::Envelope envelope;
          frames.size() == 1 &&
          envelope.ParseFromArray(frames[0].data(), static_cast<int>(frames[0].size()))) {
        return envelope;
      }
      if (line.events) {
        watch(line);
      }
    }
    return std::nullopt;
  }
};

Link::Link(const Address& address)
    : state_(std::make_unique<State>(
          State{address, address.uses_tcp() ? key_for(address) : KeyFile()})) {
  for (const Endpoint& endpoint : transport::parse_endpoints(address.endpoints)) {
    state_->connect(state_->lines.emplace_back(OpenLine{endpoint}));
  }
}

Link::~Link() {
  std::ranges::for_each(state_->lines, State::hang_up);
}

bool Link::send(wire::Envelope envelope) {
  const std::string bytes = transport::serialize(std::move(envelope));
  return std::ranges::count_if(state_->lines, [&](OpenLine& line) {
           return transport::send_frames(line.socket, {bytes});
         }) > 0;
}

std::optional<wire::Envelope> Link::receive(Seconds timeout) {
  std::vector<zmq::pollitem_t> sources;
  for (OpenLine& line : state_->lines) {
    sources.push_back(transport::readable(line.socket));
  }
  transport::wait_for(std::move(sources), timeout);
  return state_->take();
}

std::string Link::diagnosis() const {
  const Address& address = state_->address;
  std::string hint = "is 'tunefarm up' or tunefarm-coordinator listening there";
  hint += address.uses_tcp() ? "?" : ", as this user?";
  if (state_->handshake_fails) {
    hint = fmt::format("what listens there breaks off the handshake; is {} a key of that farm?",
                       address.key_file.string());
  }
  return fmt::format("cannot reach a farm at {}\n  {}", printable(address.endpoints), hint);
}

}  // namespace tunefarm
