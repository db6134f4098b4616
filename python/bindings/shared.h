#pragma once

#include <nanobind/nanobind.h>

#include <string_view>

#include "support/advice.h"

namespace tunefarm::python {

namespace nb = nanobind;

using WithoutGil = nb::call_guard<nb::gil_scoped_release>;

/// Names and messages may hold any bytes.
inline nb::str text_of(std::string_view bytes) {
  const auto size = static_cast<Py_ssize_t>(bytes.size());
  return nb::steal<nb::str>(PyUnicode_DecodeUTF8(bytes.begin(), size, "replace"));
}

}  // namespace tunefarm::python
