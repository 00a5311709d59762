// A random generator with the state that a GPU's has: a seed and an offset into its sequence.
// Triton libraries read and advance that state to seed their own kernels.
#pragma once

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/EmptyTensor.h>

#include <cstring>

#include "settings.h"

namespace triton_grf {

class GpuGenerator final : public c10::GeneratorImpl {
 public:
  GpuGenerator()
      : GeneratorImpl(gpu(), c10::DispatchKeySet(c10::computeDispatchKey({}, {}, gpu()))) {}

  // The generator from which one operator draws on the CPU.
  at::Generator next_on_host() {
    std::lock_guard lock(mutex_);
    state_.offset += kOffsetStep;
    // The CPU's generator keeps 32 bits of its seed, so the high halves of products are folded in.
    uint64_t mixed = state_.seed * kOddMultiplier;
    mixed = (mixed ^ mixed >> 32) + state_.offset;
    mixed = (mixed ^ mixed >> 32) * kOddMultiplier;
    return at::detail::createCPUGenerator(mixed ^ mixed >> 32);
  }

  void set_current_seed(uint64_t seed) override { state_ = {seed, 0}; }
  uint64_t current_seed() const override { return state_.seed; }
  uint64_t get_offset() const override { return state_.offset; }

  void set_offset(uint64_t offset) override {
    TORCH_CHECK(offset % kOffsetStep == 0, "offset must be a multiple of ", kOffsetStep);
    state_.offset = offset;
  }

  uint64_t seed() override {
    set_current_seed(c10::detail::getNonDeterministicRandom(true));
    return state_.seed;
  }

  void set_state(const c10::TensorImpl& bytes) override {
    at::detail::check_rng_state(bytes);
    TORCH_CHECK(bytes.numel() == sizeof state_, "RNG state is wrong size");
    std::memcpy(&state_, bytes.data(), sizeof state_);
  }

  c10::intrusive_ptr<c10::TensorImpl> get_state() const override {
    auto bytes = at::detail::empty_cpu({static_cast<int64_t>(sizeof state_)}, c10::kByte);
    std::memcpy(bytes.mutable_data_ptr(), &state_, sizeof state_);
    return bytes.getIntrusivePtr();
  }

 private:
  // Philox gives four numbers for each counter.
  static constexpr uint64_t kOffsetStep = 4;
  // 2^64 over the golden ratio.
  static constexpr uint64_t kOddMultiplier = 0x9e3779b97f4a7c15;

  GeneratorImpl* clone_impl() const override {
    auto* copy = new GpuGenerator;
    copy->state_ = state_;
    return copy;
  }

  struct {
    uint64_t seed = c10::default_rng_seed_val;
    uint64_t offset = 0;
  } state_;
};

inline const at::Generator& default_generator() {
  static auto* generator = [] {
    auto* made = new at::Generator(at::make_generator<GpuGenerator>());
    made->seed();
    return made;
  }();
  return *generator;
}

}  // namespace triton_grf
