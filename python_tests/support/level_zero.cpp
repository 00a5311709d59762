// What PyTorch's XPU build gives Triton: a queue, and a description of its device.
// Triton's own driver.c and arch_parser.c come first in this translation unit, because parsing
// the SYCL headers is most of the cost of compiling any of the three.

namespace {
sycl::queue &the_queue() {
  static auto *queue =
      new sycl::queue(sycl::gpu_selector_v, sycl::property::queue::in_order());
  return *queue;
}
} // namespace

extern "C" void *test_queue() { return &the_queue(); }

extern "C" PyObject *test_capabilities() {
  namespace info = sycl::info::device;
  const auto device = the_queue().get_device();
  const auto architecture =
      device.get_info<sycl::ext::oneapi::experimental::info::device::architecture>();
  return Py_BuildValue(
      "{s:s, s:s, s:K, s:I}", "name", device.get_info<info::name>().c_str(),
      "driver_version", device.get_info<info::driver_version>().c_str(),
      "architecture", static_cast<unsigned long long>(architecture), "device_id",
      device.get_info<sycl::ext::intel::info::device::device_id>());
}

// The driver's own word on the function that a launcher was handed.
extern "C" PyObject *test_spill_bytes(PyObject *function) {
  auto *kernel = static_cast<sycl::kernel *>(PyCapsule_GetPointer(function, "kernel"));
  if (!kernel)
    return nullptr;
  ze_kernel_properties_t properties = {ZE_STRUCTURE_TYPE_KERNEL_PROPERTIES};
  const auto handle = sycl::get_native<sycl::backend::ext_oneapi_level_zero>(*kernel);
  if (zeKernelGetProperties(handle, &properties) != ZE_RESULT_SUCCESS)
    return PyErr_Format(PyExc_RuntimeError, "the driver does not know this kernel");
  return PyLong_FromLong(properties.spillMemSize);
}
