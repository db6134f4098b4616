// Any bytes are refused with InputError, or give an array that survives writing and reading.

#include "engine/running/npy.h"
#include "support/error.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace tunefarm;
  Array array;
  try {
    array = engine::parse_npy({data, size});
  } catch (const InputError&) {
    return 0;
  }
  const Array again = engine::parse_npy(engine::to_npy(array));
  ensure(again.shape == array.shape && again.bytes == array.bytes, "an array reads back");
  return 0;
}
