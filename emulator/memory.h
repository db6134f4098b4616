#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <vector>

/// Memories that know who may touch what. Every function that takes an address throws Fault.
namespace tunefarm::emulator {

using Address = std::uint64_t;

/// Who makes an access, and when. A new period starts with each launch, block and barrier, and
/// nothing orders the accesses that two threads make within one.
struct Moment {
  std::uint64_t launch = 0;  ///< Its first period.
  std::uint64_t block = 0;   ///< Likewise.
  std::uint64_t period = 0;
  std::uint32_t thread = 0;
};

class GlobalMemory {
 public:
  /// The bytes read as NaN until they are written. No address is ever given out twice.
  Address allocate(std::size_t bytes);

  /// False if no allocation starts there.
  bool release(Address address);

  std::size_t allocated() const { return allocated_; }

  /// For the host, and for an atomic instruction.
  std::byte* bytes(Address address, std::size_t size);

  /// For a kernel. It is a race to touch an element that another thread has written in this launch,
  /// unless a barrier lies between.
  const std::byte* read(Address address, std::size_t size, std::size_t element, const Moment& now);
  std::byte* write(Address address, std::size_t size, std::size_t element, const Moment& now);

  /// Between launches.
  void forget_writers();

 private:
  static constexpr std::size_t kPage = 1024;

  struct Writer {
    std::uint64_t period : 52 = 0;
    std::uint64_t thread : 12 = 0;
  };

  struct Allocation {
    Address start = 0;
    std::vector<std::byte> bytes;
    std::vector<std::unique_ptr<std::array<Writer, kPage>>> writers = {};  ///< By first byte.
  };

  Allocation& find(Address address, std::size_t size);
  static void check_order(Writer writer, const Moment& now);

  std::map<Address, Allocation> allocations_;
  Allocation* recent_ = nullptr;
  Address next_ = Address{0x7e} << 40;
  std::size_t allocated_ = 0;
};

/// One block's shared memory, used by each block of a launch in turn.
class SharedMemory {
 public:
  /// What the code declares, and what the launch asks for, start at these addresses.
  static constexpr Address kStatic = 1 << 10;
  static constexpr Address kDynamic = 1 << 20;

  /// No access is smaller than `grain`, which is a power of two.
  SharedMemory(std::size_t static_bytes, std::size_t dynamic_bytes, std::size_t grain);

  const std::byte* read(Address address, std::size_t size, const Moment& now);
  std::byte* write(Address address, std::size_t size, const Moment& now);

  /// For an atomic instruction.
  std::byte* bytes(Address address, std::size_t size) { return &bytes_[offset_of(address, size)]; }

  /// An asynchronous write may happen at any time between these two.
  void begin_write(Address address, std::size_t size, const Moment& now);
  std::byte* end_write(Address address, std::size_t size, const Moment& now);

 private:
  static constexpr std::uint16_t kSeveral = 0xffff;

  struct Cell {
    std::uint64_t written = 0;  ///< The period of the last write, and of the last read.
    std::uint64_t read = 0;
    std::uint16_t writer = 0;
    std::uint16_t reader = 0;
    bool in_flight = false;
  };

  std::size_t offset_of(Address address, std::size_t size) const;
  std::span<Cell> cells_at(std::size_t offset, std::size_t size);
  static void check_writer(const Cell& cell, std::size_t offset, const Moment& now);

  std::size_t static_bytes_;
  int grain_bits_;
  std::vector<std::byte> bytes_;
  std::vector<Cell> cells_;
};

}  // namespace tunefarm::emulator
