#include "engine/running/npy.h"

#include <algorithm>
#include <cstring>

#include "support/basics.h"
#include "support/error.h"
#include "support/text.h"

namespace tunefarm::engine {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";

/// NumPy's letter for each of DLPack's type codes.
constexpr std::string_view kKinds = "iuf..cb";

/// What follows `key` in the header, a Python dictionary, up to the next of `ends`.
std::string_view field(std::string_view header, std::string_view key, std::string_view ends) {
  const std::size_t start = header.find_first_not_of(": '\"(", header.find(':', header.find(key)));
  const std::size_t end = header.find_first_of(ends, start);
  if (end == std::string_view::npos) {
    throw InputError("its header has no {}", key);
  }
  return header.substr(start, end - start);
}

DLDataType parse_type(std::string_view text) {
  const std::size_t code =
      text.size() > 2 && text[1] != '.' ? kKinds.find(text[1]) : std::string_view::npos;
  const std::int64_t bytes =
      code == std::string_view::npos ? 0 : parse_integer(text.substr(2)).value_or(0);
  if (bytes < 1 || bytes > 16) {
    throw InputError("its elements are '{}', not plain numbers", printable(text));
  }
  return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(8 * bytes), 1};
}

std::string to_row_major(const Array& column_major) {
  const std::vector<std::int64_t>& shape = column_major.shape;
  const std::size_t size = column_major.type.bits / 8;
  std::string bytes(column_major.bytes.size(), '\0');
  for (std::size_t from = 0; from < bytes.size() / size; ++from) {
    std::size_t to = 0;
    std::size_t rest = from;
    for (const std::int64_t extent : shape) {
      to = to * extent + rest % extent;
      rest /= extent;
    }
    std::memcpy(&bytes[to * size], &column_major.bytes[from * size], size);
  }
  return bytes;
}

std::string_view take_header(std::string_view& file) {
  if (!file.starts_with(kMagic)) {
    throw InputError("{}", file.empty() ? "the file is empty"
                                        : "it is not a .npy file; write it with numpy.save");
  }
  const std::size_t start = file.size() > 6 && file[6] == 1 ? 10 : 12;
  std::uint32_t length = 0;
  if (file.size() >= start) {
    std::memcpy(&length, &file[8], start - 8);
  }
  if (file.size() < start + length) {
    throw InputError("it is cut off within its header");
  }
  const std::string_view header = file.substr(start, length);
  file.remove_prefix(start + length);
  return header;
}

}  // namespace

Array parse_npy(std::string_view file) {
  const std::string_view header = take_header(file);
  const std::string_view type = field(header, "descr", "'\"");
  Array array{parse_type(type), {}, {}};
  const std::int64_t element = array.type.bits / 8;
  std::int64_t size = element;
  for (const std::string& text : split_text(field(header, "shape", ")"), ", L")) {
    array.shape.push_back(parse_integer(text).value_or(-1));
    if (array.shape.back() < 0 || __builtin_mul_overflow(size, array.shape.back(), &size)) {
      throw InputError("its shape is not valid");
    }
  }
  if (std::ssize(file) != size) {
    throw InputError("its shape {} needs {} bytes, but it {} {}", bracketed(array.shape), size,
                     std::ssize(file) < size ? "is cut off at" : "holds", file.size());
  }
  array.bytes = file;
  for (auto at = array.bytes.begin(); type[0] == '>' && at != array.bytes.end(); at += element) {
    std::reverse(at, at + element);
  }
  if (field(header, "fortran_order", ",} ") == "True") {
    array.bytes = to_row_major(array);
  }
  return array;
}

Array read_npy(const Path& path, std::int64_t limit) {
  const std::string file = read_file(path, limit);
  return about(path.string(), [&] { return parse_npy(file); });
}

std::string to_npy(const Array& array) {
  std::string header =
      fmt::format("{{'descr': '<{}{}', 'fortran_order': False, 'shape': ({}), }}",
                  kKinds.at(array.type.code), array.type.bits / 8,
                  join(array.shape, " ", [](std::int64_t n) { return fmt::format("{},", n); }));
  header.resize(round_up(std::ssize(header) + 11, 64) - 11, ' ');
  header += '\n';
  const std::string version_and_length{1, 0, static_cast<char>(header.size()),
                                       static_cast<char>(header.size() >> 8)};
  return std::string(kMagic) + version_and_length + header + array.bytes;
}

}  // namespace tunefarm::engine
