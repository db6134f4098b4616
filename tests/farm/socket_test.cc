#include "protocol/socket.h"

#include <zmq.hpp>

#include "support/error.h"
#include "tests/testing.h"

namespace tunefarm {
namespace {

TEST(Socket, ListensOnlyWhereItsOwnerAloneCanConnect) {
  for (const std::string endpoint : {"tcp://127.0.0.1:5555", "ipc://@abstract", "inproc://x", ""}) {
    EXPECT_THAT(complaint_of<InputError>([&] { Socket::listen(endpoint); }),
                HasSubstr("only Unix sockets"));
  }
  const TemporaryFolder folder;
  const Path deep = folder / std::string(150, 'd') / "farm.sock";
  const Socket socket = Socket::listen(deep);
  EXPECT_EQ(std::filesystem::status(deep).permissions(), std::filesystem::perms(0600));
  EXPECT_THAT(complaint_of<Error>([&] { Socket::listen(deep); }),
              HasSubstr("another coordinator listens"));
}

TEST(Socket, RefusesOtherVersionsAndGarbage) {
  const TemporaryFolder folder;
  Socket server = Socket::listen(folder / "farm.sock");
  zmq::context_t context;
  zmq::socket_t stranger(context, zmq::socket_type::dealer);
  stranger.connect("ipc://" + (folder / "farm.sock").string());
  const auto answer_to = [&](const std::string& bytes) {
    stranger.send(zmq::buffer(bytes));
    zmq::message_t frame;
    while (!stranger.recv(frame, zmq::recv_flags::dontwait)) {
      EXPECT_FALSE(server.receive(Seconds(0.01)));
    }
    wire::Envelope answer;
    answer.ParseFromString(frame.to_string());
    return answer.refusal().reason();
  };
  wire::Envelope future;
  future.set_version(kProtocolVersion + 1);
  EXPECT_THAT(answer_to(future.SerializeAsString()),
              HasSubstr("the farm speaks protocol version 1, not 2"));
  EXPECT_EQ(answer_to("\xff\xff\xff"), "that is not a tunefarm message");
}

}  // namespace
}  // namespace tunefarm
