// The GPU's memory and pinned memory. Both are the host's, with a record of what is live.
#pragma once

#include <c10/core/CPUAllocator.h>
#include <c10/core/CachingDeviceAllocator.h>
#include <c10/core/Storage.h>

#include <map>
#include <mutex>

#include "poison.h"
#include "settings.h"

namespace triton_grf {

// Guards the records below. It is held across a fork, so that the child finds them whole.
inline std::mutex memory_mutex;

// Live allocations, by their first address.
class Ranges {
 public:
  void add(const void* start, size_t size_bytes) {
    sizes_.emplace(static_cast<const char*>(start), size_bytes);
  }

  void remove(const void* start) { sizes_.erase(sizes_.find(static_cast<const char*>(start))); }

  // The address just past an allocation counts, as an empty slice at its end has that one.
  bool holds(const void* address) const {
    const char* byte = static_cast<const char*>(address);
    auto next = sizes_.upper_bound(byte);
    return next != sizes_.begin() && byte <= std::prev(next)->first + std::prev(next)->second;
  }

 private:
  std::multimap<const char*, size_t> sizes_;
};

inline c10::Allocator* host_allocator() {
  return settings.poisons ? &PoisonAllocator::get() : c10::GetDefaultCPUAllocator();
}

class GpuAllocator final : public c10::DeviceAllocator {
 public:
  // Never destroyed: tensors are freed after static objects are.
  static GpuAllocator& get() {
    static auto* allocator = new GpuAllocator;
    return *allocator;
  }

  // Makes a host storage's memory the GPU's, with no copy.
  c10::DataPtr adopt(c10::Storage host) {
    void* start = host.mutable_data();
    // A tensor that is known to be all zeros has a size and no memory.
    const size_t size_bytes = start ? host.nbytes() : 0;
    std::lock_guard lock(memory_mutex);
    TORCH_CHECK_WITH(
        OutOfMemoryError,
        !settings.limits_memory || size_bytes <= free_bytes(),
        c10::DeviceTypeName(settings.type), " out of memory. Tried to allocate ", size_bytes,
        " bytes, and the GPU that --device names has ", free_bytes(), " of ",
        settings.memory_bytes, " free.");
    live_.add(start, size_bytes);
    allocations_.increase(1);
    bytes_.increase(size_bytes);
    return {start, new Block{std::move(host), start, size_bytes}, release, gpu()};
  }

  bool holds(const void* address) const {
    std::lock_guard lock(memory_mutex);
    return live_.holds(address);
  }

  c10::DataPtr allocate(size_t size_bytes) override {
    const auto size = static_cast<int64_t>(size_bytes);
    return adopt({c10::Storage::use_byte_size_t(), size, host_allocator(), true});
  }

  void copy_data(void* to, const void* from, size_t size_bytes) const override {
    default_copy_data(to, from, size_bytes);
  }

  bool is_simple_data_ptr(const c10::DataPtr& data) const override {
    return data.get_deleter() == release;
  }

  bool initialized() override { return true; }
  void emptyCache(c10::MempoolId_t) override {}
  void recordStream(const c10::DataPtr&, c10::Stream) override {}

  c10::CachingDeviceAllocator::DeviceStats getDeviceStats(c10::DeviceIndex) override {
    std::lock_guard lock(memory_mutex);
    c10::CachingDeviceAllocator::DeviceStats stats;
    const auto all = static_cast<size_t>(c10::CachingAllocator::StatType::AGGREGATE);
    stats.allocation[all] = stats.active[all] = allocations_;
    stats.allocated_bytes[all] = stats.reserved_bytes[all] = bytes_;
    stats.active_bytes[all] = stats.requested_bytes[all] = bytes_;
    return stats;
  }

  void resetAccumulatedStats(c10::DeviceIndex) override {
    std::lock_guard lock(memory_mutex);
    allocations_.reset_accumulated();
    bytes_.reset_accumulated();
  }

  void resetPeakStats(c10::DeviceIndex) override {
    std::lock_guard lock(memory_mutex);
    allocations_.reset_peak();
    bytes_.reset_peak();
  }

  std::pair<size_t, size_t> getMemoryInfo(c10::DeviceIndex) override {
    std::lock_guard lock(memory_mutex);
    return {free_bytes(), settings.memory_bytes};
  }

 private:
  struct Block {
    c10::Storage host;
    const void* start;
    size_t size_bytes;
  };

  static void release(void* context) {
    std::unique_ptr<Block> block(static_cast<Block*>(context));
    std::lock_guard lock(memory_mutex);
    get().live_.remove(block->start);
    get().allocations_.decrease(1);
    get().bytes_.decrease(block->size_bytes);
  }

  size_t free_bytes() const {
    return settings.memory_bytes - std::min<size_t>(bytes_.current, settings.memory_bytes);
  }

  Ranges live_;
  c10::CachingAllocator::Stat allocations_, bytes_;
};

class PinnedAllocator final : public c10::Allocator {
 public:
  static PinnedAllocator& get() {
    static auto* allocator = new PinnedAllocator;
    return *allocator;
  }

  bool holds(const void* address) const {
    std::lock_guard lock(memory_mutex);
    return address && live_.holds(address);
  }

  c10::DataPtr allocate(size_t size_bytes) override {
    void* start = c10::GetDefaultCPUAllocator()->raw_allocate(size_bytes);
    std::lock_guard lock(memory_mutex);
    if (start) live_.add(start, size_bytes);
    return {start, start, release, c10::kCPU};
  }

  void copy_data(void* to, const void* from, size_t size_bytes) const override {
    default_copy_data(to, from, size_bytes);
  }

 private:
  static void release(void* start) {
    {
      std::lock_guard lock(memory_mutex);
      get().live_.remove(start);
    }
    c10::GetDefaultCPUAllocator()->raw_deallocate(start);
  }

  Ranges live_;
};

}  // namespace triton_grf
