// What torch asks of a GPU's runtime. Work is done when its call returns, so nothing ever waits.
#pragma once

#include <ATen/detail/CUDAHooksInterface.h>
#include <ATen/detail/XPUHooksInterface.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>

#include <atomic>
#include <chrono>

#include "generator.h"
#include "memory.h"

namespace triton_grf {

// One device, streams that differ only in their ids, and events that read the clock.
class Guard final : public c10::impl::DeviceGuardImplInterface {
 public:
  explicit Guard(c10::DeviceType type) : device_(type, 0) {}

  c10::DeviceType type() const override { return device_.type(); }
  c10::DeviceIndex deviceCount() const noexcept override { return 1; }
  c10::Device getDevice() const override { return device_; }
  void setDevice(c10::Device device) const override { check_index(device); }
  void uncheckedSetDevice(c10::Device) const noexcept override {}
  void synchronizeDevice(c10::DeviceIndex) const override {}

  c10::Device exchangeDevice(c10::Device device) const override {
    check_index(device);
    return device_;
  }

  c10::DeviceCapability getDeviceCapability(c10::Device) const override {
    c10::DeviceCapability capability;
    capability.capability_data.supported_scalar_types.has_Double = settings.has_fp64;
    capability.capability_data.supported_scalar_types.has_ComplexDouble = settings.has_fp64;
    return capability;
  }

  c10::Stream getStream(c10::Device) const override { return stream(current_); }
  c10::Stream getDefaultStream(c10::Device) const override { return stream(0); }
  c10::Stream getNewStream(c10::Device, int) const override { return stream(++last_); }
  c10::Stream getStreamFromGlobalPool(c10::Device, bool) const override { return stream(++last_); }
  bool queryStream(const c10::Stream&) const override { return true; }
  void synchronizeStream(const c10::Stream&) const override {}

  c10::Stream exchangeStream(c10::Stream next) const override {
    return stream(std::exchange(current_, next.id()));
  }

  void record(void** event, const c10::Stream&, c10::DeviceIndex, c10::EventFlag) const override {
    delete static_cast<Time*>(*event);
    *event = new Time(std::chrono::steady_clock::now());
  }

  void destroyEvent(void* event, c10::DeviceIndex) const noexcept override {
    delete static_cast<Time*>(event);
  }

  double elapsedTime(void* start, void* end, c10::DeviceIndex) const override {
    using Milliseconds = std::chrono::duration<double, std::milli>;
    return Milliseconds(*static_cast<Time*>(end) - *static_cast<Time*>(start)).count();
  }

  void block(void*, const c10::Stream&) const override {}
  bool queryEvent(void*) const override { return true; }
  void synchronizeEvent(void*) const override {}

 private:
  using Time = std::chrono::steady_clock::time_point;

  c10::Stream stream(c10::StreamId id) const { return c10::Stream(c10::Stream::UNSAFE, device_, id); }

  c10::Device device_;
  static inline thread_local c10::StreamId current_ = 0;
  static inline std::atomic<c10::StreamId> last_ = 0;
};

// The hooks of a device type whose name leads to the GPU, though torch does not count it as built.
template <class Interface>
struct AliasHooks : Interface {
  void init() const override {}
  bool hasPrimaryContext(c10::DeviceIndex) const override { return true; }
  c10::Device getDeviceFromPtr(void*) const override { return gpu(); }
  c10::Allocator* getPinnedMemoryAllocator() const override { return &PinnedAllocator::get(); }
  bool isPinnedPtr(const void* data) const override { return PinnedAllocator::get().holds(data); }
  std::string showConfig() const override { return "  - A GPU simulated by triton-grf\n"; }
  void deviceSynchronize(c10::DeviceIndex) const override {}

  const at::Generator& getDefaultGenerator(c10::DeviceIndex) const override {
    return default_generator();
  }

  at::Generator getNewGenerator(c10::DeviceIndex) const override {
    return at::make_generator<GpuGenerator>();
  }
};

template <class Interface>
struct GpuHooks : AliasHooks<Interface> {
  bool isBuilt() const override { return true; }
  bool isAvailable() const override { return true; }
  c10::DeviceIndex deviceCount() const override { return 1; }
  c10::DeviceIndex getCurrentDevice() const override { return 0; }
  c10::DeviceIndex current_device() const override { return 0; }
};

struct XpuHooks final : GpuHooks<at::XPUHooksInterface> {
  bool hasXPU() const override { return true; }
  c10::DeviceIndex getNumGPUs() const override { return 1; }
};

struct CudaHooks final : GpuHooks<at::CUDAHooksInterface> {
  bool hasCUDA() const override { return true; }
  int getNumGPUs() const override { return 1; }
  c10::Allocator* getCUDADeviceAllocator() const override { return &GpuAllocator::get(); }
};

}  // namespace triton_grf
