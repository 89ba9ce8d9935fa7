// Every kind of model is bound here at once, from the library's tables.

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "bindings.hpp"
#include "core/host_copy.hpp"
#include "mercer/evaluation.hpp"
#include "mercer/model_file.hpp"
#include "model.hpp"
#include "resources.hpp"
#include "schema.hpp"
#include "values.hpp"

namespace mercer::python {
namespace {

using nb::literals::operator""_a;

template <class T>
std::vector<T> to_vector(const std::optional<HostVector<T>>& values) {
    return values ? std::vector<T>(values->data(), values->data() + values->size()) : std::vector<T>();
}

nb::any part_of(nb::pointer_and_handle<BoundModel> self, const std::string& name) {
    estimators::PartList parts = self.p->model->parts();
    if (parts.scalars.contains(name)) return value_to_python(parts.scalars[name]);
    const auto view = [&]<class Array>(Array& array) {
        if constexpr (std::is_same_v<Array, std::vector<double>>) {
            return to_python(std::move(array));
        } else {
            return read_only_view(array, self.h);
        }
    };
    for (auto& [array_name, array] : parts.arrays) {
        if (array_name == name) return std::visit(view, array);
    }
    throw nb::attribute_error(("the model has no part " + name).c_str());
}

Predictions predict_rows(const BoundModel& self, const Resources& resources, const BorrowedSamples& x, bool labels,
                         bool values, bool decisions, bool probabilities) {
    return run(resources, [&](const Context& context) {
        return self.model->predict(context, x.get(), {labels, values, decisions, probabilities});
    });
}

void bind_model(nb::module_& module) {
    nb::class_<Predictions>(module, "Predictions")
        .def_prop_ro("labels", [](const Predictions& self) { return to_python(self.labels); })
        .def_prop_ro("values", [](const Predictions& self) { return to_python(self.values); })
        .def_prop_ro("decisions", [](const Predictions& self) { return to_python(self.decisions); })
        .def_prop_ro("probabilities", [](const Predictions& self) { return to_python(self.probabilities); });

    nb::class_<BoundModel> model(module, "Model");
    model.def_prop_ro("kind", [](const BoundModel& self) { return self.model->signature().kind; })
        .def_prop_ro("features", [](const BoundModel& self) { return self.model->signature().features; })
        .def_prop_ro("dtype",
                     [](const BoundModel& self) {
                         return self.model->signature().dtype == DType::float32 ? "float32" : "float64";
                     })
        .def("__getattr__", part_of)
        .def("predict", predict_rows, "resources"_a, "x"_a, "labels"_a = false, "values"_a = false,
             "decisions"_a = false, "probabilities"_a = false)
        .def("graded", [](const BoundModel& self,
                          const HostVector<double>& y) { return to_python(self.model->graded(to_vector<double>(y))); })
        .def("with_classes",
             [](const BoundModel& self, const HostVector<Label>& classes) {
                 return BoundModel{self.model->with_classes(to_vector<Label>(classes))};
             })
        .def("__getstate__",
             [](const BoundModel& self) {
                 const std::string bytes = estimators::pack_model(*self.model);
                 return nb::bytes(bytes.data(), bytes.size());
             })
        .def("__setstate__", [](BoundModel* self, const nb::bytes& state) {
            new (self) BoundModel{estimators::unpack_model({state.c_str(), state.size()})};
        });
    // The names by which pickles of 0.1.0 know it.
    for (const std::string family :
         {"Svc", "Svr", "OneClass", "GaussianProcess", "KernelRidge", "Rbf", "Ranker", "KernelDensity", "MeanShift",
          "SparseGridRegressor", "SparseGridClassifier", "NetRegressor", "NetClassifier"}) {
        module.attr((family + "Model").c_str()) = model;
    }
}

void make_dataset(Dataset* self, const BorrowedSamples& x, const std::optional<HostVector<Label>>& labels,
                  const BorrowedMatrix* y, const std::optional<HostVector<double>>& sample_weight,
                  const std::optional<HostVector<std::int64_t>>& qid,
                  const std::optional<std::map<Label, std::string>>& label_names) {
    new (self) Dataset{.x = x.get(),
                       .labels = to_vector(labels),
                       .y = y != nullptr ? Matrix::copy_of(y->view()) : Matrix(),
                       .sample_weight = to_vector(sample_weight),
                       .qid = to_vector(qid),
                       .label_names = label_names.value_or(std::map<Label, std::string>())};
}

/// `function` gets rows that it may keep, and returns an array of their shape. It runs on a thread without the GIL.
void transform_by(nb::handle function, MutableMatrixView rows) {
    const nb::gil_scoped_acquire gil;
    const BorrowedMatrix result(nb::cast<nb::ndarray<nb::ro>>(function(to_python(Matrix::copy_of(rows)))));
    const MatrixView changed = result.view();
    if (!changed.space().is_host() || changed.rows() != rows.rows() || changed.cols() != rows.cols())
        throw InvalidArgument("augment must return rows of the shape that it got, on the host");
    copy_on_host(changed, {}, rows, 1);
}

void make_net_extra(estimators::NetExtra* self, nb::handle transform, const BoundModel* start, bool incremental,
                    std::vector<Label> classes) {
    new (self) estimators::NetExtra{{}, start != nullptr ? start->model : nullptr, incremental, std::move(classes)};
    if (!transform.is_none()) self->transform = [transform](MutableMatrixView rows) { transform_by(transform, rows); };
}

std::tuple<BoundModel, std::vector<Warning>, nb::any> fit_model(const Resources& resources, std::string_view kind,
                                                                const Dataset& data, nb::handle parameters,
                                                                nb::handle given) {
    std::any extra;
    if (nb::isinstance<estimators::NetExtra>(given)) extra = nb::cast<estimators::NetExtra>(given);
    if (nb::isinstance<estimators::LearnableKernel>(given)) extra = nb::cast<estimators::LearnableKernel>(given);
    if (nb::isinstance<nb::list>(given)) extra = nb::cast<std::vector<estimators::LearnableKernel>>(given);
    const Value values = value_from(parameters);
    const Estimator fitted = run(resources, [&](const Context& context) {
        return estimators::fit_with(context, kind, data, values.record(), extra);
    });
    return {{fitted.impl().model}, fitted.warnings(), value_to_python(fitted.impl().notes)};
}

SearchResult search_grid(const Resources& resources, std::string_view kind, const Dataset& data, nb::handle parameters,
                         nb::handle grid, const std::vector<std::pair<HostVector<Index>, HostVector<Index>>>& folds,
                         bool keep_predictions) {
    SearchOptions options{.grid = value_from(grid).record(), .keep_predictions = keep_predictions};
    for (const auto& [training, test] : folds)
        options.folds.push_back({to_vector<Index>(training), to_vector<Index>(test)});
    const Value values = value_from(parameters);
    return run(resources,
               [&](const Context& context) { return search(context, kind, data, values.record(), options); });
}

void bind_fitting(nb::module_& module) {
    nb::class_<Dataset>(module, "Dataset")
        .def("__init__", make_dataset, "x"_a, "labels"_a = nb::none(), "y"_a = nb::none(),
             "sample_weight"_a = nb::none(), "qid"_a = nb::none(), "label_names"_a = nb::none(),
             nb::keep_alive<1, 2>());
    nb::class_<estimators::NetExtra>(module, "NetExtra")
        .def("__init__", make_net_extra, "transform"_a.none(), "start"_a.none(), "incremental"_a, "classes"_a,
             nb::keep_alive<1, 2>());
    nb::enum_<Warning::Cause>(module, "Cause")
        .value("not_converged", Warning::Cause::not_converged)
        .value("poor_fit", Warning::Cause::poor_fit)
        .value("unusual", Warning::Cause::unusual);
    nb::class_<Warning>(module, "FitWarning").def_ro("cause", &Warning::cause).def_ro("message", &Warning::message);
    nb::class_<SearchResult>(module, "SearchResult")
        .def_prop_ro("points", [](const SearchResult& self) { return value_to_python(self.points); })
        .def_prop_ro("means", [](const SearchResult& self) { return value_to_python(self.means); })
        .def_prop_ro("scores", [](const SearchResult& self) { return to_python(self.scores); })
        .def_ro("warnings", &SearchResult::warnings)
        .def_ro("predictions", &SearchResult::predictions);

    module.def("fit", fit_model, "resources"_a, "kind"_a, "data"_a, "parameters"_a, "extra"_a.none());
    module.def("search", search_grid);
    module.def("class_weights", [](const Resources& resources, const Dataset& data, nb::handle given) {
        const Value value = value_from(given);
        return to_python(
            run(resources, [&](const Context& context) { return estimators::class_weights(context, data, value); }));
    });
    module.def("check_numeric_labels", [](const Resources& resources, const HostVector<Label>& labels) {
        return run(resources,
                   [&](const Context& context) { return estimators::check_numeric_labels(context, as_span(labels)); });
    });
}

void bind_parameters(nb::module_& module) {
    nb::class_<ParameterInfo>(module, "ParameterInfo")
        .def_ro("name", &ParameterInfo::name)
        .def_ro("choices", &ParameterInfo::choices)
        .def_prop_ro("default", [](const ParameterInfo& self) { return value_to_python(self.default_value); });
    module.def("parameters_of", [](std::string_view kind) { return kind_named(kind).parameters; });
    module.def("complete_parameters", [](std::string_view kind, nb::handle given) {
        return value_to_python(complete_parameters(kind, value_from(given).record()));
    });
}

void bind_model_files(nb::module_& module) {
    using Path = std::filesystem::path;
    module.def("save_model", [](const Path& path, const BoundModel& model, nb::handle schema, nb::handle parameters,
                                nb::handle extras) {
        const auto stored = std::make_shared<Estimator::Impl>(
            model.model->with_parameters(value_from(parameters).record()), Encoding(schema_from_dict(schema)));
        stored->extras = value_from(extras).record();
        const nb::gil_scoped_release release;
        save(Estimator(stored), path);
    });
    module.def("load_model", [](const Path& path) {
        const Estimator loaded = [&] {
            const nb::gil_scoped_release release;
            return load(path);
        }();
        return std::tuple(BoundModel{loaded.impl().model}, schema_to_dict(loaded.encoding().impl()),
                          value_to_python(loaded.parameters()), value_to_python(loaded.impl().extras));
    });
}

}  // namespace

void bind_estimators(nb::module_& module) {
    bind_model(module);
    bind_fitting(module);
    bind_parameters(module);
    bind_model_files(module);
}

}  // namespace mercer::python
