#pragma once

#include <cstring>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <variant>

/// Structures as bytes. One that is not plain data lists its members in `fields(visit)`.
namespace tunefarm::runtime {

/// Walks a structure, passing each run of plain data to `copy`, which either writes or fills it.
template <typename Copy>
struct FieldWalker {
  Copy copy;
  std::size_t most_elements = std::string::npos;

  void operator()(auto&... fields) { (walk(fields), ...); }

  template <typename Field>
  void walk(Field& field) {
    if constexpr (requires { field.fields(*this); }) {
      field.fields(*this);
    } else if constexpr (requires { field.index(); }) {
      std::size_t index = field.index();
      walk(index);
      walk_alternative<0>(field, index);
    } else if constexpr (std::is_trivially_copyable_v<Field>) {
      copy(&field, sizeof field);
    } else {
      std::size_t count = field.size();
      walk(count);
      if (count > most_elements) {
        throw std::runtime_error("the encoded data is damaged");
      }
      field.resize(count);
      if constexpr (std::is_same_v<Field, std::string>) {
        copy(field.data(), count);
      } else {
        for (auto& element : field) {
          walk(element);
        }
      }
    }
  }

  template <std::size_t kIndex, typename... Kinds>
  void walk_alternative(std::variant<Kinds...>& field, std::size_t index) {
    if constexpr (kIndex == sizeof...(Kinds)) {
      throw std::runtime_error("the encoded data is damaged");
    } else if (index != kIndex) {
      walk_alternative<kIndex + 1>(field, index);
    } else {
      walk(field.index() == kIndex ? std::get<kIndex>(field) : field.template emplace<kIndex>());
    }
  }
};

template <typename Value>
std::string encode(Value value) {
  std::string bytes;
  FieldWalker{[&](const void* field, std::size_t size) {
    bytes.append(static_cast<const char*>(field), size);
  }}(value);
  return bytes;
}

/// Throws std::runtime_error if `bytes` end too soon.
template <typename Value>
Value decode(std::string_view bytes) {
  Value value;
  const auto fill = [&](void* field, std::size_t size) {
    if (size > bytes.size()) {
      throw std::runtime_error("the encoded data is cut off");
    }
    std::memcpy(field, bytes.data(), size);
    bytes.remove_prefix(size);
  };
  FieldWalker{fill, bytes.size()}(value);
  return value;
}

}  // namespace tunefarm::runtime
