// Only the shared library has this file, since its callers are the C++ programs.

#include "support/advice.h"

namespace tunefarm {
namespace {

[[gnu::constructor]] void address_cpp() {
  advice::address(advice::Caller::cpp);
}

}  // namespace
}  // namespace tunefarm
