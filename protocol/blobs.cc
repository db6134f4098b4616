#include "protocol/blobs.h"

#include "support/error.h"
#include "support/hash.h"
#include "support/text.h"

namespace tunefarm {

void send_blob(const std::string& name, std::string_view bytes, const FarmCall& call) {
  const std::int64_t parts = ceil_div(std::ssize(bytes), kBlobPartBytes);
  wire::Envelope request;
  request.mutable_keep_blob()->set_name(name);
  if (call(request).done().count() == parts) {
    return;
  }
  wire::Blob& blob = *request.mutable_put_blob();
  blob.set_name(name);
  blob.set_size(std::ssize(bytes));
  for (; blob.part() < parts; blob.set_part(blob.part() + 1)) {
    blob.set_bytes(std::string(bytes.substr(blob.part() * kBlobPartBytes, kBlobPartBytes)));
    call(request);
  }
}

std::string fetch_blob(const std::string& name, const FarmCall& call) {
  wire::Envelope request;
  wire::Blob& wanted = *request.mutable_get_blob();
  wanted.set_name(name);
  std::string bytes;
  for (std::int64_t size = 1; std::ssize(bytes) < size; wanted.set_part(wanted.part() + 1)) {
    const wire::Envelope answer = call(request);
    if (answer.blob().bytes().empty()) {
      throw Error("the farm no longer has the data {}", printable(name));
    }
    size = std::min(answer.blob().size(), kMostBlobBytes);
    bytes.reserve(size);
    bytes += answer.blob().bytes();
  }
  if (content_hash(bytes) != name) {
    throw Error("the data {} is damaged", printable(name));
  }
  return bytes;
}

}  // namespace tunefarm
