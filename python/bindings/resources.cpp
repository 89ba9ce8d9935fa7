#include "resources.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

namespace mercer::python {

Context PythonPoller::make_context() {
    ContextOptions options{
        .device = resources_.device, .threads = resources_.threads, .max_memory = resources_.max_memory};
    options.transport = transport_;
    if (resources_.checkpoint) options.checkpoint = checkpoint_file(*resources_.checkpoint);
    options.checkpoint_seconds = resources_.checkpoint_seconds;
    options.should_stop = [this] {
        poll();
        return raised_ != nullptr;
    };
    options.on_warning = [this](std::string_view message) {
        const nb::gil_scoped_acquire acquire;
        if (PyErr_WarnEx(PyExc_RuntimeWarning, std::string(message).c_str(), 1) != 0)
            raised_ = std::make_exception_ptr(nb::python_error());
    };
    if (!resources_.on_progress.is_none()) {
        options.on_progress = [this](const Progress& progress) {
            stage_ = progress.stage;
            fraction_ = progress.fraction;
            poll();
        };
    }
    return Context(std::move(options));
}

void PythonPoller::poll() {
    if (raised_ || Clock::now() < next_poll_) return;
    const nb::gil_scoped_acquire acquire;
    try {
        if (PyErr_CheckSignals() != 0) throw nb::python_error();
        if (!stage_.empty()) resources_.on_progress(stage_, fraction_);
    } catch (const nb::python_error&) {
        raised_ = std::current_exception();
    }
    next_poll_ = Clock::now() + interval;
}

void PythonPoller::rethrow_if_raised() const {
    if (raised_) std::rethrow_exception(raised_);
}

void bind_resources(nb::module_& module) {
    nb::class_<Resources>(module, "Resources")
        .def(nb::init<std::string, int, std::int64_t, nb::object, nb::object, std::optional<std::string>, double>(),
             nb::arg("device"), nb::arg("threads"), nb::arg("max_memory"), nb::arg("on_progress").none(),
             nb::arg("ranks").none(), nb::arg("checkpoint").none(), nb::arg("checkpoint_seconds"));
    bind_ranks(module);

    nb::class_<DeviceInfo>(module, "DeviceInfo")
        .def_ro("name", &DeviceInfo::name)
        .def_ro("description", &DeviceInfo::description)
        .def_ro("memory", &DeviceInfo::memory);

    module.def("usable_cpu_count", &usable_cpu_count);
    module.def("available_host_memory", &available_host_memory);
    module.def("devices", &devices, nb::call_guard<nb::gil_scoped_release>());
    module.def("why_no_gpu", &why_no_gpu, nb::call_guard<nb::gil_scoped_release>());
}

}  // namespace mercer::python
