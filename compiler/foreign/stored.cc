#include "compiler/foreign/stored.h"

#include "compiler/foreign/kernel.h"
#include "compiler/ir/text.h"
#include "compiler/schedule/schedule.h"

namespace tunefarm {

std::string canonical_task(const std::string& text) {
  return foreign::is_kernel(text) ? to_text(foreign::parse_kernel(text))
                                  : to_text(parse_task(text));
}

std::string canonical_schedule(const std::string& task, const std::string& text) {
  if (!foreign::is_kernel(task)) {
    return to_text(parse_schedule(text));
  }
  const foreign::Kernel kernel = foreign::parse_kernel(task);
  return to_text(kernel, parse_configuration(kernel, text));
}

}  // namespace tunefarm
