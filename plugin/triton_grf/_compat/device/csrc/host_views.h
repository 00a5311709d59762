// Shows the GPU's tensors to one CPU kernel, on the same memory, and takes its results back.
#pragma once

#include <ATen/SparseTensorImpl.h>
#include <ATen/core/Tensor.h>
#include <c10/util/SmallVector.h>

#include "memory.h"

namespace triton_grf {

class HostViews {
 public:
  // A CPU tensor is its own view.
  at::Tensor view(const at::Tensor& tensor) {
    for (const auto& known : tensors_) {
      if (known.given.is_same(tensor)) return known.host;
    }
    at::Tensor host = tensor;
    if (tensor.is_sparse() && !tensor.is_cpu()) {
      host = empty_sparse(tensor, c10::kCPU);
      set_sparse(host, tensor, [this](const at::Tensor& part) { return view(part); });
    } else if (!tensor.is_cpu()) {
      host = dense_like(tensor, view(tensor.storage()));
    }
    tensors_.push_back({tensor, host});
    return host;
  }

  // Tensors that share a storage share its view, so that the kernel sees which of them overlap.
  c10::Storage view(const c10::Storage& storage) {
    for (const auto& known : storages_) {
      if (known.gpu.is_alias_of(storage)) return known.host;
    }
    auto release = [](void* owner) { delete static_cast<c10::Storage*>(owner); };
    c10::DataPtr data(storage.mutable_data(), new c10::Storage(storage), release, c10::kCPU);
    c10::Storage host(
        c10::Storage::use_byte_size_t(), storage.nbytes(), std::move(data), host_allocator(),
        storage.resizable());
    storages_.push_back({storage, host});
    return host;
  }

  // Gives the arguments the memory, shape and storage that the kernel left in their views.
  void write_back() {
    for (const auto& [storage, host] : storages_) {
      if (host.data() == storage.data()) continue;
      storage.set_data_ptr_noswap(GpuAllocator::get().adopt(host));
      storage.set_nbytes(host.nbytes());
    }
    // `result` may append.
    for (size_t index = 0, count = tensors_.size(); index < count; ++index) {
      const auto [tensor, host] = tensors_[index];
      if (tensor.is_cpu()) continue;
      if (tensor.is_sparse()) {
        update_sparse(tensor, host);
      } else {
        update_dense(tensor, host);
      }
    }
  }

  // The argument that `host` shows, or else a tensor of the GPU on its memory.
  at::Tensor result(const at::Tensor& host) {
    for (const auto& known : tensors_) {
      if (known.host.is_same(host)) return known.given;
    }
    if (!host.is_sparse()) {
      TORCH_CHECK_NOT_IMPLEMENTED(
          host.layout() == c10::kStrided && !host.is_nested() && !host.is_quantized(),
          "triton-grf's GPU has dense and sparse COO tensors only: make this one on the CPU");
      return dense_like(host, result(host.storage()));
    }
    auto tensor = empty_sparse(host, gpu());
    set_sparse(tensor, host, [this](const at::Tensor& part) { return result(part); });
    return tensor;
  }

 private:
  struct TensorPair {
    at::Tensor given, host;
  };
  struct StoragePair {
    c10::Storage gpu, host;
  };

  c10::Storage result(const c10::Storage& host) {
    for (const auto& known : storages_) {
      if (known.host.is_alias_of(host)) return known.gpu;
    }
    auto& allocator = GpuAllocator::get();
    c10::Storage storage(
        c10::Storage::use_byte_size_t(), host.nbytes(), allocator.adopt(host), &allocator, true);
    storages_.push_back({storage, host});
    return storage;
  }

  static c10::DispatchKeySet keys(c10::Layout layout, c10::Device device) {
    return c10::DispatchKeySet(c10::computeDispatchKey({}, layout, device));
  }

  static at::Tensor dense_like(const at::Tensor& model, c10::Storage storage) {
    auto its_keys = keys(c10::kStrided, storage.device());
    if (model._is_zerotensor()) its_keys = its_keys.add(c10::DispatchKey::ZeroTensor);
    auto tensor =
        at::detail::make_tensor<c10::TensorImpl>(std::move(storage), its_keys, model.dtype());
    auto* impl = tensor.unsafeGetTensorImpl();
    impl->set_sizes_and_strides(model.sizes(), model.strides(), model.storage_offset());
    impl->_set_conj(model.is_conj());
    impl->_set_neg(model.is_neg());
    return tensor;
  }

  void update_dense(const at::Tensor& tensor, const at::Tensor& host) {
    auto* impl = tensor.unsafeGetTensorImpl();
    if (auto storage = result(host.storage()); !storage.is_alias_of(tensor.storage())) {
      impl->set_storage_keep_dtype(std::move(storage));
    }
    if (tensor.sizes() != host.sizes() || tensor.strides() != host.strides() ||
        tensor.storage_offset() != host.storage_offset()) {
      impl->set_sizes_and_strides(host.sizes(), host.strides(), host.storage_offset());
    }
  }

  static at::SparseTensorImpl* sparse(const at::Tensor& tensor) {
    return static_cast<at::SparseTensorImpl*>(tensor.unsafeGetTensorImpl());
  }

  static at::Tensor empty_sparse(const at::Tensor& model, c10::Device device) {
    return at::detail::make_tensor<at::SparseTensorImpl>(keys(c10::kSparse, device), model.dtype());
  }

  template <class Convert>
  static void set_sparse(const at::Tensor& tensor, const at::Tensor& model, Convert convert) {
    auto *to = sparse(tensor), *from = sparse(model);
    to->raw_resize_(from->sparse_dim(), from->dense_dim(), model.sizes());
    to->set_indices_and_values_unsafe(convert(from->indices()), convert(from->values()));
    to->set_coalesced(from->coalesced());
  }

  void update_sparse(const at::Tensor& tensor, const at::Tensor& host) {
    auto *to = sparse(tensor), *from = sparse(host);
    if (tensor.sizes() != host.sizes() || !view(to->indices()).is_same(from->indices()) ||
        !view(to->values()).is_same(from->values())) {
      set_sparse(tensor, host, [this](const at::Tensor& part) { return result(part); });
    } else if (to->coalesced() != from->coalesced()) {
      to->set_coalesced(from->coalesced());
    }
  }

  c10::SmallVector<TensorPair, 6> tensors_;
  c10::SmallVector<StoragePair, 6> storages_;
};

}  // namespace triton_grf
