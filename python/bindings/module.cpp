// mercer._core: the C++ interface. The Python package handles arrays, and shapes results as scikit-learn does.

#include <nanobind/stl/string_view.h>

#include <exception>
#include <string>

#include "bindings.hpp"
#include "estimators/front_end.hpp"
#include "mercer/context.hpp"
#include "mercer/error.hpp"
#include "mercer/parameters.hpp"

namespace mercer::python {
namespace {

/// A message may quote a file's bytes, which need not be UTF-8.
void raise(PyObject* type, const std::string& message) {
    const auto text = nb::steal(PyUnicode_DecodeUTF8(message.c_str(), std::ssize(message), "backslashreplace"));
    if (text.is_valid()) PyErr_SetObject(type, text.ptr());
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
    try {
        std::rethrow_exception(thrown);
    } catch (const ParameterError& error) {
        std::string message = error.what();
        std::erase(message, '`');
        raise(nb::module_::import_("mercer._support.checks").attr("ParameterError").ptr(), message);
    } catch (const IllConditioned& error) {
        raise(nb::module_::import_("numpy.linalg").attr("LinAlgError").ptr(), error.what());  // It is a ValueError.
    } catch (const InvalidArgument& error) {
        raise(PyExc_ValueError, error.what());
    } catch (const FormatError& error) {
        raise(PyExc_ValueError, error.what());
    } catch (const FileError& error) {
        raise(PyExc_OSError, error.what());
    } catch (const OutOfMemory& error) {
        raise(PyExc_MemoryError, error.what());
    } catch (const Error& error) {
        raise(PyExc_RuntimeError, error.what());
    }
}

}  // namespace
}  // namespace mercer::python

NB_MODULE(_core, module) {
    namespace python = mercer::python;
    nanobind::register_exception_translator(python::translate);
    // Objects that a daemon thread or a traceback holds at exit are no leak, and the library never prints unasked.
    nanobind::set_leak_warnings(false);

    module.def("version", &mercer::version);
    python::bind_arrays(module);
    python::bind_resources(module);
    python::bind_kernels(module);
    python::bind_estimators(module);
    python::bind_gaussian_processes(module);
    python::bind_linear_svms(module);
    python::bind_neighbours(module);
    python::bind_kernel_pca(module);
    python::bind_functions(module);
    python::bind_files(module);
}
