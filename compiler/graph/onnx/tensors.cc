#include "compiler/graph/onnx/tensors.h"

#include <onnx/onnx_pb.h>

#include <fstream>

#include "compiler/graph/onnx/node.h"
#include "support/basics.h"
#include "support/text.h"

namespace tunefarm::importer {
namespace {

template <typename Element, typename Values>
std::string bytes_from(const Values& values) {
  const std::vector<Element> elements(values.begin(), values.end());
  return {reinterpret_cast<const char*>(elements.data()), elements.size() * sizeof(Element)};
}

std::string inline_data(onnx::TensorProto& tensor, Type type) {
  if (tensor.has_raw_data()) {
    return std::move(*tensor.mutable_raw_data());
  }
  switch (type) {
    case Type::boolean:
      return bytes_from<std::uint8_t>(tensor.int32_data());
    case Type::int32:
      return bytes_from<std::int32_t>(tensor.int32_data());
    case Type::int64:
      return bytes_from<std::int64_t>(tensor.int64_data());
    case Type::float32:
      return bytes_from<float>(tensor.float_data());
  }
  throw InternalError("unknown type");
}

std::string external_data(const onnx::TensorProto& tensor, const Path& folder, std::int64_t bytes) {
  std::map<std::string, std::string> fields{{"offset", "0"}, {"length", std::to_string(bytes)}};
  for (const auto& entry : tensor.external_data()) {
    fields[entry.key()] = entry.value();
  }
  // The check is on the name alone, since model caches keep their files as symbolic links.
  const Path location = Path(fields["location"]).lexically_normal();
  if (location.empty() || location.is_absolute() || *location.begin() == "..") {
    throw InputError("its data is said to be in '{}', which is not inside the model's folder",
                     printable(fields["location"]));
  }
  const std::int64_t offset = parse_integer(fields["offset"]).value_or(-1);
  if (offset < 0 || parse_integer(fields["length"]) != bytes) {
    throw InputError("it needs {} bytes, but is said to have '{}' at offset '{}'", bytes,
                     printable(fields["length"]), printable(fields["offset"]));
  }
  const Path path = folder / location;
  std::error_code error;
  const auto size = static_cast<std::int64_t>(std::filesystem::file_size(path, error));
  if (error) {
    throw InputError("cannot read its data from {}: {}", printable(path.string()), error.message());
  }
  if (size - offset < bytes) {
    throw InputError("it needs {} bytes at offset {} of {}, but that file is cut off at {}", bytes,
                     offset, printable(path.string()), size);
  }
  std::string data(bytes, '\0');
  if (!std::ifstream(path, std::ios::binary).seekg(offset).read(data.data(), bytes)) {
    throw InputError("cannot read its data from {}: {}", printable(path.string()),
                     errno_text(errno));
  }
  return data;
}

}  // namespace

Type type_from_onnx(std::int32_t number) {
  switch (number) {
    case onnx::TensorProto::BOOL:
      return Type::boolean;
    case onnx::TensorProto::INT32:
      return Type::int32;
    case onnx::TensorProto::INT64:
      return Type::int64;
    case onnx::TensorProto::FLOAT:
      return Type::float32;
    default:
      throw InputError("its element type is {}, which tunefarm lacks; export the model in float32",
                       onnx::TensorProto::DataType_IsValid(number)
                           ? onnx::TensorProto::DataType_Name(number)
                           : fmt::format("number {}", number));
  }
}

Operand GraphBuilder::add_weight(onnx::TensorProto& tensor) {
  const Type type = type_from_onnx(tensor.data_type());
  const Shape shape(tensor.dims().begin(), tensor.dims().end());
  if (shape.size() > kMaxRank || element_count(shape) > kMaxElements ||
      std::ranges::any_of(shape, [](std::int64_t extent) { return extent < 0; })) {
    throw InputError("its shape {} is negative, or over the limit of {} axes or {} elements",
                     bracketed(shape), kMaxRank, kMaxElements);
  }
  const std::int64_t bytes = element_count(shape) * bytes_of(type);
  std::string data = tensor.data_location() == onnx::TensorProto::EXTERNAL
                         ? external_data(tensor, folder_, bytes)
                         : inline_data(tensor, type);
  if (std::ssize(data) != bytes) {
    throw InputError("it is {}{}, which needs {} bytes, but it holds {}", name_of(type),
                     bracketed(shape), bytes, data.size());
  }
  return add_weight(type, shape, std::move(data));
}

}  // namespace tunefarm::importer
