#include "compiler/driver/splice.h"

#include <elf.h>

#include <algorithm>
#include <span>

#include "support/error.h"

namespace tunefarm {

Splice open_gap(std::string library, std::string_view section, std::int64_t bytes) {
  auto& header = *reinterpret_cast<Elf64_Ehdr*>(library.data());
  const std::span segments(reinterpret_cast<Elf64_Phdr*>(&library[header.e_phoff]), header.e_phnum);
  const std::span sections(reinterpret_cast<Elf64_Shdr*>(&library[header.e_shoff]), header.e_shnum);
  const char* names = &library[sections[header.e_shstrndx].sh_offset];
  const auto placeholder = std::ranges::find(sections, section, [&](const Elf64_Shdr& one) {
    return std::string_view(names + one.sh_name);
  });
  ensure(placeholder != sections.end() && placeholder->sh_size == kPlaceholderBytes,
         "the library has its placeholder");

  const std::uint64_t start = placeholder->sh_offset;
  const std::uint64_t growth = bytes - kPlaceholderBytes;
  for (Elf64_Phdr& segment : segments) {
    ensure(segment.p_vaddr <= placeholder->sh_addr, "nothing is loaded after the placeholder");
    if (segment.p_type == PT_LOAD && segment.p_vaddr + segment.p_memsz > placeholder->sh_addr) {
      segment.p_filesz += growth;
      segment.p_memsz += growth;
    }
  }
  for (Elf64_Shdr& other : sections) {
    other.sh_offset += other.sh_offset > start ? growth : 0;
  }
  placeholder->sh_size = bytes;
  header.e_shoff += growth;
  return {library.substr(0, start), library.substr(start + kPlaceholderBytes)};
}

}  // namespace tunefarm
