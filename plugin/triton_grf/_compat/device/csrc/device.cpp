// A GPU for torch, on host memory. Python loads this before torch's own extension module.
#include <c10/util/Exception.h>
#include <pthread.h>
#include <torch/library.h>

#include "host_kernel.h"
#include "runtime.h"

namespace triton_grf {
namespace {

using c10::DispatchKey;

std::atomic<bool> has_started = false;

// Torch warns when a kernel takes the place of another.
struct Silence final : c10::WarningHandler {
  void process(const c10::Warning&) override {}
};

// For the life of the process. It takes the place of a kernel that the build of torch has.
void set_kernel(const c10::OperatorName& name, DispatchKey key, c10::KernelFunction kernel) {
  new c10::RegistrationHandleRAII(c10::Dispatcher::singleton().registerImpl(
      name, key, std::move(kernel), std::nullopt, nullptr, "registered by triton-grf"));
}

void run_on_host(const c10::OperatorName& name, DispatchKey key) {
  set_kernel(
      name, key, c10::KernelFunction::makeFromBoxedFunctor(std::make_unique<HostKernel>(name.name)));
}

template <DispatchKey composite>
void decompose(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  op.callBoxedForDispatchKey(composite, *stack);
}

void refuse(const c10::OperatorHandle& op, torch::jit::Stack*) {
  TORCH_CHECK_NOT_IMPLEMENTED(
      false, op.operator_name(), " has a kernel for real GPUs only, so triton-grf cannot run it");
}

// Makes an operator that has no CPU kernel behave as if the build had none for the GPU either.
void hide_kernel(const c10::OperatorHandle& op, DispatchKey key) {
  using c10::KernelFunction;
  constexpr auto kImplicit = DispatchKey::CompositeImplicitAutograd;
  constexpr auto kExplicit = DispatchKey::CompositeExplicitAutograd;
  constexpr auto kNonFunctional = DispatchKey::CompositeExplicitAutogradNonFunctional;
  auto kernel = KernelFunction::makeFromBoxedFunction<refuse>();
  if (op.hasKernelForDispatchKey(kNonFunctional)) {
    kernel = KernelFunction::makeFromBoxedFunction<decompose<kNonFunctional>>();
  } else if (op.hasKernelForDispatchKey(kExplicit)) {
    kernel = KernelFunction::makeFromBoxedFunction<decompose<kExplicit>>();
  } else if (op.hasKernelForDispatchKey(kImplicit)) {
    kernel = KernelFunction::makeFromBoxedFunction<decompose<kImplicit>>();
    set_kernel(op.operator_name(), c10::getAutogradKeyFromBackend(toBackendComponent(key)), kernel);
  }
  set_kernel(op.operator_name(), key, kernel);
}

// Only ATen's operators: one that a library defines for the CPU alone must fail, as on a GPU.
void set_kernels(c10::DeviceType type, c10::Layout layout) {
  auto& dispatcher = c10::Dispatcher::singleton();
  const auto key = c10::computeDispatchKey({}, layout, c10::Device(type));
  const auto host_key = c10::computeDispatchKey({}, layout, c10::Device(c10::kCPU));
  for (const auto& name : dispatcher.getAllOpNames()) {
    const auto op = dispatcher.findOp(name);
    if (!op || name.getNamespace() != "aten") continue;
    if (op->hasKernelForDispatchKey(host_key)) {
      run_on_host(name, key);
    } else if (op->hasKernelForDispatchKey(key)) {
      hide_kernel(*op, key);
    }
  }
}

void provide(c10::DeviceType type) {
  c10::impl::registerDeviceGuard(type, new Guard(type));
  c10::SetAllocator(type, &GpuAllocator::get(), std::numeric_limits<uint8_t>::max());
  set_kernels(type, c10::kStrided);
  set_kernels(type, c10::kSparse);
}

template <class Hooks, class Registry>
void set_hooks(Registry* registry, const char* name) {
  registry->Register(name, [](auto...) { return std::make_unique<Hooks>(); }, c10::REGISTRY_PREFERRED);
}

// A build of torch is for one vendor, so the other's device type goes, or else leads to this one.
template <class Interface, class Registry>
void set_other_vendor(c10::DeviceType type, Registry* registry, const char* name) {
  if (settings.any_device) {
    set_hooks<AliasHooks<Interface>>(registry, name);
    // No tensor is ever on it: what its factories make is the GPU's.
    provide(type);
  } else {
    set_hooks<Interface>(registry, name);
    c10::impl::registerDeviceGuard(type, nullptr);
  }
}

void set_device_types() {
  if (settings.type == c10::kCUDA) {
    set_hooks<CudaHooks>(at::CUDAHooksRegistry(), "CUDAHooks");
    set_other_vendor<at::XPUHooksInterface>(c10::kXPU, at::XPUHooksRegistry(), "XPUHooks");
  } else {
    set_hooks<XpuHooks>(at::XPUHooksRegistry(), "XPUHooks");
    set_other_vendor<at::CUDAHooksInterface>(c10::kCUDA, at::CUDAHooksRegistry(), "CUDAHooks");
  }
  provide(settings.type);
}

void after_fork_in_child() {
  memory_mutex.unlock();
  is_in_bad_fork = has_started && !settings.any_device;
}

}  // namespace

TORCH_LIBRARY(triton_grf_device, library) {
  library.def("default_generator", [] { return std::optional(default_generator()); });
  // The same memory as a tensor of the other device.
  library.def("on_host(Tensor tensor) -> Tensor", [](const at::Tensor& tensor) {
    return HostViews().view(tensor);
  });
  library.def("on_gpu(Tensor tensor) -> Tensor", [](const at::Tensor& tensor) {
    return HostViews().result(tensor);
  });
}

#pragma GCC visibility push(default)
extern "C" {

void install(
    bool is_cuda,
    size_t memory_bytes,
    bool limits_memory,
    bool has_fp64,
    bool poisons,
    bool any_device) {
  const auto type = is_cuda ? c10::kCUDA : c10::kXPU;
  settings = {type, memory_bytes, limits_memory, has_fp64, poisons, any_device};
  Silence silence;
  c10::WarningUtils::WarningHandlerGuard quiet(&silence);
  set_device_types();
  set_kernel(
      {"aten::copy_", ""}, DispatchKey::CompositeExplicitAutograd,
      c10::KernelFunction::makeFromUnboxedFunction(TORCH_FN(copy_)));
  pthread_atfork([] { memory_mutex.lock(); }, [] { memory_mutex.unlock(); }, after_fork_in_child);
}

// For an operator that `install` passes over. It need not have been defined yet.
void use_cpu_kernel(const char* name) {
  Silence silence;
  c10::WarningUtils::WarningHandlerGuard quiet(&silence);
  run_on_host({name, ""}, c10::computeDispatchKey({}, {}, gpu()));
}

void start() { has_started = true; }

bool in_bad_fork() { return is_in_bad_fork; }

// Whether a kernel may be given this address.
bool is_accessible(const void* address) {
  return GpuAllocator::get().holds(address) || PinnedAllocator::get().holds(address);
}
}
#pragma GCC visibility pop

}  // namespace triton_grf
