#pragma once

#include <nanobind/stl/string_view.h>

#include <any>
#include <new>
#include <string>
#include <typeinfo>

#include "arrays.hpp"
#include "bindings.hpp"
#include "estimators/codecs/stored_model.hpp"
#include "mercer/label.hpp"
#include "resources.hpp"

namespace mercer::python {

/// Carries one type of model between Python and `io::AnyModel`.
struct ModelCaster {
    const std::type_info* type;
    nb::handle python_type;
    nb::object (*to_python)(const io::AnyModel&);
    io::AnyModel (*from_python)(nb::handle);
};

void add_model_caster(const ModelCaster& caster);

/// The Python class of a model that has a codec. It saves, loads and pickles, and has `kind`, `features` and `dtype`.
template <class Model>
nb::class_<Model> bind_model(nb::module_& module, const char* name) {
    nb::class_<Model> model(module, name);
    add_model_caster({&typeid(Model), model,
                      [](const io::AnyModel& any) { return nb::cast(std::any_cast<const Model&>(any)); },
                      [](nb::handle object) -> io::AnyModel { return nb::cast<const Model&>(object); }});
    model.def_prop_ro("kind", [](const Model& self) { return io::kind_of(self); });
    model.def_prop_ro("features", [](const Model& self) { return io::signature_of(self).features; });
    model.def_prop_ro("dtype", [](const Model& self) {
        return io::signature_of(self).dtype == DType::float32 ? "float32" : "float64";
    });
    model.def("__getstate__", [](const Model& self) {
        const std::string bytes = io::pack_model(self);
        return nb::bytes(bytes.data(), bytes.size());
    });
    model.def("__setstate__", [](Model* self, const nb::bytes& state) {
        new (self) Model(std::any_cast<Model>(io::unpack_model({state.c_str(), state.size()})));
    });
    return model;
}

/// A method that passes dense rows to `answer(context, model, x)`.
template <class Model, class Answer>
auto on_rows(Answer (*answer)(const Context&, const Model&, MatrixView)) {
    return [answer](const Model& self, const Resources& resources, const BorrowedMatrix& x) {
        return to_python(run(resources, [&](const Context& context) { return answer(context, self, x.view()); }));
    };
}

/// A copy of a classifier with other labels for its classes.
template <class Model>
Model with_classes(const Model& model, const HostVector<Label>& classes) {
    auto parts = model.parts();
    parts.classes.assign(classes.data(), classes.data() + classes.size());
    return Model(std::move(parts));
}

}  // namespace mercer::python
