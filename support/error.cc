#include "support/error.h"

#include <cstdio>
#include <new>
#include <system_error>

namespace tunefarm {

std::string errno_text(int code) {
  return std::generic_category().message(code);
}

int report_current_exception() noexcept {
  try {
    throw;
  } catch (const InputError& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 2;
  } catch (const std::runtime_error& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
  } catch (const std::bad_alloc&) {
    std::fputs("error: out of memory\n", stderr);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "internal error: %s\n  this is a bug in tunefarm\n", error.what());
  }
  return 1;
}

}  // namespace tunefarm
