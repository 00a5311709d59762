// Host memory that starts out wrong. A GPU's fresh memory holds whatever was there before, whereas
// the host's is mostly zeros, with which a kernel that forgets to initialise it would pass.
#pragma once

#include <c10/core/CPUAllocator.h>
#include <sys/mman.h>
#include <unistd.h>

#include <vector>

namespace triton_grf {

class PoisonAllocator final : public c10::Allocator {
 public:
  static PoisonAllocator& get() {
    static auto* allocator = new PoisonAllocator;
    return *allocator;
  }

  c10::DataPtr allocate(size_t size_bytes) override {
    if (size_bytes >= kLeastMappedBytes) return map(size_bytes);
    const size_t count = (size_bytes + 1) / sizeof kPattern;
    auto data = c10::GetDefaultCPUAllocator()->allocate(count * sizeof kPattern);
    std::fill_n(static_cast<uint16_t*>(data.mutable_get()), count, kPattern);
    return data;
  }

  void copy_data(void* to, const void* from, size_t size_bytes) const override {
    default_copy_data(to, from, size_bytes);
  }

 private:
  // Repeated, it is a NaN of every floating-point type, and nearly the largest of wide integers.
  static constexpr uint16_t kPattern = 0x7fff;
  static constexpr size_t kFileBytes = 8 << 20, kLeastMappedBytes = 64 << 20;

  struct Mapping {
    char* start;
    size_t size_bytes;
    ~Mapping() { munmap(start, size_bytes); }
  };

  static int pattern_file() {
    static const int file = [] {
      const std::vector<uint16_t> content(kFileBytes / sizeof kPattern, kPattern);
      const int made = memfd_create("triton-grf poison", MFD_CLOEXEC);
      TORCH_CHECK(write(made, content.data(), kFileBytes) == kFileBytes, "memfd_create failed");
      return made;
    }();
    return file;
  }

  // Private mappings of one file, so that a page costs nothing until it is written.
  static c10::DataPtr map(size_t size_bytes) {
    constexpr int kAccess = PROT_READ | PROT_WRITE, kPrivate = MAP_PRIVATE | MAP_NORESERVE;
    auto check = [&](void* mapped) {
      TORCH_CHECK_WITH(
          OutOfMemoryError, mapped != MAP_FAILED, "this machine cannot map ", size_bytes, " bytes");
      return static_cast<char*>(mapped);
    };
    char* start = check(mmap(nullptr, size_bytes, kAccess, kPrivate | MAP_ANONYMOUS, -1, 0));
    auto release = [](void* mapping) { delete static_cast<Mapping*>(mapping); };
    c10::DataPtr data(start, new Mapping{start, size_bytes}, release, c10::kCPU);
    for (size_t offset = 0; offset < size_bytes; offset += kFileBytes) {
      const size_t length = std::min(kFileBytes, size_bytes - offset);
      check(mmap(start + offset, length, kAccess, kPrivate | MAP_FIXED, pattern_file(), 0));
    }
    return data;
  }
};

}  // namespace triton_grf
