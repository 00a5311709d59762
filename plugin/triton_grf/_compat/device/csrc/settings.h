// What Python has said about the GPU. It is set once, before torch starts.
#pragma once

#include <c10/core/Device.h>

namespace triton_grf {

struct Settings {
  c10::DeviceType type;
  size_t memory_bytes;
  // Allocating more than `memory_bytes` fails.
  bool limits_memory;
  bool has_fp64;
  // Fresh memory holds a pattern that makes any result which depends on it wrong.
  bool poisons;
  // CUDA and CPU tensors are taken for the GPU's.
  bool any_device;
};

inline Settings settings;
// This process was forked from one that had started the GPU.
inline bool is_in_bad_fork = false;

inline constexpr const char* kAnyDeviceHint =
    " For code that is not yet ported, give triton-grf the option --any-device.";

inline c10::Device gpu() { return {settings.type, 0}; }

inline void check_not_forked() {
  TORCH_CHECK(
      !is_in_bad_fork, "Cannot re-initialize ", c10::DeviceTypeName(settings.type),
      " in forked subprocess. Use the 'spawn' start method.", kAnyDeviceHint);
}

inline void check_index(c10::Device device) {
  TORCH_CHECK(
      device.index() <= 0, "The device index is out of range: there is one GPU, and no ", device);
}

}  // namespace triton_grf
