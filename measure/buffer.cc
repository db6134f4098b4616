#include "measure/buffer.h"

#include <sys/mman.h>

#include <cstring>

namespace tunefarm::measure {

void Buffer::poison() const {
  std::memset(data(), 0xff, size_);
}

void Buffer::seal() const {
  ::mprotect(pages_.begin(), pages_.end() - pages_.begin(), PROT_READ);
}

}  // namespace tunefarm::measure
