// Any bytes are refused with InputError, or give an array that survives writing and reading.

#include "cli/npy.h"
#include "support/error.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace tunefarm;
  cli::Array array;
  try {
    array = cli::parse_npy({data, size});
  } catch (const InputError&) {
    return 0;
  }
  const cli::Array again = cli::parse_npy(cli::to_npy(array));
  ensure(again.shape == array.shape && again.bytes == array.bytes, "an array reads back");
  return 0;
}
