#include "compiler/onnx/tensors.h"

#include <onnx.pb.h>

#include <fstream>

#include "support/basics.h"
#include "support/error.h"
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
    case Type::int8:
    case Type::uint8:
      return bytes_from<std::uint8_t>(tensor.int32_data());
    case Type::int16:
    case Type::float16:
    case Type::bfloat16:
      return bytes_from<std::uint16_t>(tensor.int32_data());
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

Type type_from_onnx(std::int64_t number) {
  using Proto = onnx::TensorProto;
  static const std::map<std::int64_t, Type> kTypes{
      {Proto::BOOL, Type::boolean},  {Proto::INT8, Type::int8},      {Proto::UINT8, Type::uint8},
      {Proto::INT16, Type::int16},   {Proto::INT32, Type::int32},    {Proto::INT64, Type::int64},
      {Proto::FLOAT, Type::float32}, {Proto::FLOAT16, Type::float16}};
  if (const auto found = kTypes.find(number); found != kTypes.end()) {
    return found->second;
  }
  const auto known = static_cast<int>(number);
  throw InputError(
      "its element type is {}, which tunefarm lacks; export the model with only float32, float16, "
      "int8, uint8, int16, "
      "int32, int64 and bool",
      known == number && Proto::DataType_IsValid(known) ? Proto::DataType_Name(known)
                                                        : fmt::format("number {}", number));
}

Operand take_weight(onnx::TensorProto& tensor, const Path& folder, ModuleBuilder& builder) {
  const Type type = type_from_onnx(tensor.data_type());
  const Shape shape(tensor.dims().begin(), tensor.dims().end());
  builder.check_limits(shape);
  const std::int64_t bytes = most_elements(shape, {}) * bytes_of(type);
  std::string data = tensor.data_location() == onnx::TensorProto::EXTERNAL
                         ? external_data(tensor, folder, bytes)
                         : inline_data(tensor, type);
  if (std::ssize(data) != bytes) {
    throw InputError("it is {}{}, which needs {} bytes, but it holds {}", name_of(type),
                     builder.text(shape), bytes, data.size());
  }
  return builder.add_weight(type, shape, std::move(data));
}

}  // namespace tunefarm::importer
