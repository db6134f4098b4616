#include "runtime/pages.h"

#include <sys/mman.h>

#include <algorithm>
#include <new>
#include <utility>

namespace tunefarm::runtime {

Pages::Pages(std::int64_t bytes) {
  constexpr std::size_t kPage = 4 << 10;
  constexpr std::size_t kHugePage = 2 << 20;
  const auto wanted = static_cast<std::size_t>(bytes);
  const std::size_t page = wanted >= kHugePage / 8 ? kHugePage : kPage;
  const std::size_t size = (wanted + page - 1) / page * page;

  const std::size_t mapped = size + page + kPage;
  void* mapping =
      ::mmap(nullptr, mapped, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapping == MAP_FAILED) {
    throw std::bad_alloc();
  }
  std::byte* begin =
      static_cast<std::byte*>(mapping) + page - reinterpret_cast<std::uintptr_t>(mapping) % page;
  if (::mprotect(begin, size, PROT_READ | PROT_WRITE) != 0) {
    ::munmap(mapping, mapped);
    throw std::bad_alloc();
  }
  ::madvise(begin, size, MADV_HUGEPAGE);
  span_ = {mapping, mapped, begin, begin + size};
}

Pages Pages::with_margins(std::int64_t bytes) {
  constexpr std::int64_t kWidestMargin = 128 << 10;  // A line of a large image.
  const std::int64_t margin = std::min((bytes + 63) / 64 * 64, kWidestMargin);
  Pages pages(bytes + 2 * margin);
  pages.span_.begin = std::fill_n(pages.span_.begin, margin, std::byte{});
  pages.span_.end = pages.span_.begin + bytes;
  std::fill_n(pages.span_.end, margin, std::byte{});
  return pages;
}

Pages::Pages(Pages&& other) noexcept : span_(std::exchange(other.span_, {})) {}

Pages& Pages::operator=(Pages other) noexcept {
  std::swap(span_, other.span_);
  return *this;
}

Pages::~Pages() {
  if (span_.mapping != nullptr) {
    ::munmap(span_.mapping, span_.mapped);
  }
}

}  // namespace tunefarm::runtime
