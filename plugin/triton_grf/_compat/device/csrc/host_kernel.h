// The GPU's kernel for any operator: it refuses what a GPU would, and then calls the CPU's.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/copy_native.h>

#include "generator.h"
#include "host_views.h"

namespace triton_grf {

// Replaces each tensor in a value, which may be a list of them.
template <class Convert>
void map_tensors(c10::IValue& value, Convert convert) {
  if (value.isTensor() && value.toTensor().defined()) {
    value = convert(value.toTensor());
  } else if (value.isTensorList() || value.isOptionalTensorList()) {
    c10::impl::GenericList mapped(value.toList().elementType());
    for (c10::IValue element : value.toListRef()) {
      map_tensors(element, convert);
      mapped.push_back(std::move(element));
    }
    value = std::move(mapped);
  }
}

// It stands in for ATen's kernel for all devices, to which overrides of `copy_` fall back.
inline at::Tensor& copy_(at::Tensor& to, const at::Tensor& from, bool non_blocking) {
  const auto is_ours = [](const at::Tensor& each) { return each.device() == gpu(); };
  if (!(is_ours(to) || is_ours(from)) || to.is_meta() || from.is_meta()) {
    return at::native::copy_(to, from, non_blocking);
  }
  check_not_forked();
  HostViews views;
  auto host = views.view(to);
  at::native::copy_(host, views.view(from));
  return to;
}

class HostKernel final : public c10::OperatorKernel {
 public:
  explicit HostKernel(const std::string& name)
      : is_empty_(name.starts_with("aten::empty")),
        computes_(!is_empty_ && name != "aten::resize_" &&
                  name != "aten::set_" && name != "aten::_local_scalar_dense") {}

  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet keys, torch::jit::Stack* stack) {
    check_not_forked();
    const auto& schema = op.schema();
    // An enclosing autocast region of the CPU is not for the operators that this one calls.
    c10::impl::ExcludeDispatchKeyGuard no_autocast(c10::autocast_dispatch_keyset);
    HostViews views;
    auto value = stack->end() - schema.arguments().size();
    for (const auto& parameter : schema.arguments()) {
      move_to_host(schema, parameter, *value++, views);
    }
    const bool is_sparse = keys.has(c10::DispatchKey::Sparse);
    op.redispatchBoxed(
        c10::DispatchKeySet(is_sparse ? c10::DispatchKey::SparseCPU : c10::DispatchKey::CPU), stack);
    views.write_back();
    for (value = stack->end() - schema.returns().size(); value != stack->end(); ++value) {
      map_tensors(*value, [&](const at::Tensor& host) {
        if (is_empty_ && settings.poisons && !is_sparse) {
          host.storage().set_data_ptr_noswap(host_allocator()->allocate(host.storage().nbytes()));
        }
        return views.result(host);
      });
    }
  }

 private:
  void move_to_host(
      const c10::FunctionSchema& schema,
      const c10::Argument& parameter,
      c10::IValue& value,
      HostViews& views) const {
    if (value.isDevice()) {
      check_index(value.toDevice());
      value = c10::Device(c10::kCPU);
    } else if (value.isStorage()) {
      const auto storage = value.toStorage();
      if (storage.device() != gpu()) refuse_mix(schema, parameter, storage.device());
      value = views.view(storage);
    } else if (value.isGenerator()) {
      value = host_generator(value.toGenerator());
    } else if (value.isNone() && is_generator(parameter)) {
      value = host_generator(default_generator());
    } else {
      // Indices may be on the CPU.
      const bool may_be_on_host = settings.any_device || value.isOptionalTensorList();
      map_tensors(value, [&](const at::Tensor& tensor) {
        if (tensor.device() == gpu()) {
          check_fp64(schema, tensor);
        } else if (!tensor.is_cpu() || !(may_be_on_host || is_scalar(parameter, tensor))) {
          refuse_mix(schema, parameter, tensor.device());
        }
        return views.view(tensor);
      });
    }
  }

  static bool is_generator(const c10::Argument& parameter) {
    const auto* optional = parameter.type()->castRaw<c10::OptionalType>();
    return optional && optional->getElementType()->kind() == c10::TypeKind::GeneratorType;
  }

  static bool is_scalar(const c10::Argument& parameter, const at::Tensor& tensor) {
    return !tensor.dim() && !(parameter.alias_info() && parameter.alias_info()->isWrite());
  }

  static at::Generator host_generator(const at::Generator& generator) {
    if (generator.device() == gpu()) return generator.get<GpuGenerator>()->next_on_host();
    TORCH_CHECK(
        settings.any_device, "Expected a '", settings.type, "' device type for generator but found '",
        generator.device().type(), "'.", kAnyDeviceHint);
    return generator;
  }

  static void refuse_mix(
      const c10::FunctionSchema& schema, const c10::Argument& parameter, c10::Device other) {
    TORCH_CHECK(
        false, "Expected all tensors to be on the same device, but found at least two devices, ",
        gpu(), " and ", other, "! (argument ", parameter.name(), " of ", schema.name(), ").",
        other.is_cpu() && !settings.any_device ? kAnyDeviceHint : "");
  }

  void check_fp64(const c10::FunctionSchema& schema, const at::Tensor& tensor) const {
    if (settings.has_fp64 || settings.any_device || !computes_) return;
    const auto* alias = schema.returns().empty() ? nullptr : schema.returns()[0].alias_info();
    TORCH_CHECK(
        (alias && !alias->isWrite()) || c10::toRealValueType(tensor.scalar_type()) != c10::kDouble,
        "Required aspect fp64 is not supported on the device (", schema.name(),
        "). Compute in float64 on the CPU.", kAnyDeviceHint);
  }

  bool is_empty_;
  // On a GPU it launches a kernel, unless it only makes a view.
  bool computes_;
};

}  // namespace triton_grf
