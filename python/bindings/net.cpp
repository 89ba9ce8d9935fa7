#include <nanobind/stl/array.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <array>

#include "arrays.hpp"
#include "core/checks.hpp"
#include "core/host_copy.hpp"
#include "models.hpp"
#include "models/net/options.hpp"
#include "resources.hpp"

namespace mercer::python {
namespace {

using Triple = std::array<Index, 3>;

template <class Enum, std::size_t Count>
void bind_enum(nb::module_& module, const char* name, const std::array<const char*, Count>& names) {
    nb::enum_<Enum> values(module, name);
    for (std::size_t i = 0; i < Count; ++i) values.value(names[i], static_cast<Enum>(i));
}

/// `function` gets rows that it may keep, and returns an array of their shape. It runs on a thread without the GIL.
void transform_by(nb::handle function, MutableMatrixView rows) {
    const nb::gil_scoped_acquire gil;
    const BorrowedMatrix changed(nb::cast<nb::ndarray<nb::ro>>(function(to_python(Matrix::copy_of(rows)))));
    require(changed.view().space().is_host() && changed.view().rows() == rows.rows() &&
                changed.view().cols() == rows.cols(),
            "augment must return {} rows of {} features, on the host", rows.rows(), rows.cols());
    copy_on_host(changed.view(), {}, rows, 1);
}

template <class Target, class Options>
auto fit_net(Options options, const Resources& resources, const BorrowedMatrix& x, const Target& y,
             const HostVector<double>& weights, nb::handle transform) {
    if (!transform.is_none())
        options.transform = [transform](MutableMatrixView rows) { transform_by(transform, rows); };
    return run(resources, [&](const Context& context) {
        if constexpr (std::is_same_v<Target, BorrowedMatrix>) {
            return fit(context, x.view(), y.view(), options, as_span(weights));
        } else {
            return fit(context, x.view(), as_span(y), options, as_span(weights));
        }
    });
}

template <class Target, class Options, class Bound>
void bind_fit(Bound& bound, const char* name) {
    bound.def(name, fit_net<Target, Options>, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
}

void bind_shared_options(nb::module_& module) {
    using Options = NetOptions;
    nb::class_<Options>(module, "NetOptions")
        .def_rw("hidden_layer_sizes", &Options::hidden_layer_sizes)
        .def_rw("activation", &Options::activation)
        .def_rw("solver", &Options::solver)
        .def_rw("alpha", &Options::alpha)
        .def_rw("batch_size", &Options::batch_size)
        .def_rw("learning_rate", &Options::learning_rate)
        .def_rw("learning_rate_init", &Options::learning_rate_init)
        .def_rw("power_t", &Options::power_t)
        .def_rw("decay", &Options::decay)
        .def_rw("decay_every", &Options::decay_every)
        .def_rw("max_iter", &Options::max_iter)
        .def_rw("max_fun", &Options::max_fun)
        .def_rw("shuffle", &Options::shuffle)
        .def_rw("seed", &Options::seed)
        .def_rw("tol", &Options::tol)
        .def_rw("n_iter_no_change", &Options::n_iter_no_change)
        .def_rw("momentum", &Options::momentum)
        .def_rw("nesterovs_momentum", &Options::nesterovs_momentum)
        .def_rw("beta_1", &Options::beta_1)
        .def_rw("beta_2", &Options::beta_2)
        .def_rw("epsilon", &Options::epsilon)
        .def_rw("early_stopping", &Options::early_stopping)
        .def_rw("validation_fraction", &Options::validation_fraction)
        .def_rw("init_deviation", &Options::init_deviation)
        .def_rw("augment", &Options::augment)
        .def_rw("max_shift", &Options::max_shift)
        .def_rw("max_rotation", &Options::max_rotation)
        .def_rw("max_scaling", &Options::max_scaling)
        .def_rw("elastic_deviation", &Options::elastic_deviation)
        .def_rw("elastic_factor", &Options::elastic_factor)
        .def_rw("incremental", &Options::incremental)
        .def("set_image_shape",
             [](Options& self, const Triple& sizes) { self.image_shape = {sizes[0], sizes[1], sizes[2]}; })
        .def("set_start", [](Options& self, const NetClassifierModel& model) { self.start = model; })
        .def("set_start", [](Options& self, const NetRegressorModel& model) { self.start = model; });
}

void bind_options(nb::module_& module) {
    bind_enum<Activation>(module, "Activation", activation_names);
    bind_enum<NetSolver>(module, "NetSolver", net_solver_names);
    bind_enum<Schedule>(module, "Schedule", schedule_names);
    bind_enum<Augment>(module, "Augment", augment_names);
    bind_shared_options(module);

    using Classifier = NetClassifierOptions;
    nb::class_<Classifier, NetOptions> classifier(module, "NetClassifierOptions");
    classifier.def(nb::init())
        .def_rw("squared_error", &Classifier::squared_error)
        .def_rw("classes", &Classifier::classes)
        .def("weigh_class", [](Classifier& self, Label label, double weight) { self.class_weight[label] = weight; })
        .def("add_conv_layer",
             [](Classifier& self, const Triple& sizes) { self.conv_layers.push_back({sizes[0], sizes[1], sizes[2]}); });
    bind_fit<HostVector<Label>, Classifier>(classifier, "fit");
    bind_fit<BorrowedMatrix, Classifier>(classifier, "fit_indicators");

    nb::class_<NetRegressorOptions, NetOptions> regressor(module, "NetRegressorOptions");
    regressor.def(nb::init()).def_rw("poisson", &NetRegressorOptions::poisson);
    bind_fit<BorrowedMatrix, NetRegressorOptions>(regressor, "fit");
}

template <class Model>
nb::class_<Model> bind_net(nb::module_& module, const char* name) {
    const auto image_shape = [](const Model& self) {
        const ImageShape& image = self.parts().shape.image;
        return Triple{image.height, image.width, image.channels};
    };
    const auto conv_layers = [](const Model& self) {
        std::vector<Triple> layers;
        for (const auto& [maps, size, stride] : self.parts().shape.convolutions) layers.push_back({maps, size, stride});
        return layers;
    };
    const auto with_weights = [](const Model& self, const BorrowedMatrix& row) {
        NetParts parts = self.parts();
        parts.weights = Matrix::copy_of(row.view());
        return Model(std::move(parts));
    };
    return bind_model<Model>(module, name)
        .def_prop_ro("layers", [](const Model& self) { return self.layers(); })
        .def("weights", [](const Model& self, Index l) { return read_only_view(self.weights(l), nb::find(self)); })
        .def("biases", [](const Model& self, Index l) { return read_only_view(self.biases(l), nb::find(self)); })
        .def("with_weights", with_weights)
        .def_prop_ro("image_shape", image_shape)
        .def_prop_ro("conv_layers", conv_layers)
        .def_prop_ro("hidden", [](const Model& self) { return self.parts().shape.hidden; })
        .def_prop_ro("outputs", [](const Model& self) { return self.parts().shape.outputs; })
        .def_prop_ro("activation", [](const Model& self) { return self.parts().shape.activation; })
        .def_prop_ro("link",
                     [](const Model& self) { return link_names[static_cast<std::size_t>(self.parts().shape.link)]; })
        .def_prop_ro("loss_curve", [](const Model& self) { return self.parts().history.loss_curve; })
        .def_prop_ro("validation_scores", [](const Model& self) { return self.parts().history.validation_scores; })
        .def_prop_ro("loss", [](const Model& self) { return self.parts().history.loss; })
        .def_prop_ro("iterations", [](const Model& self) { return self.parts().history.iterations; })
        .def_prop_ro("rows_seen", [](const Model& self) { return self.parts().history.rows_seen; })
        .def_prop_ro("converged", [](const Model& self) { return self.parts().history.converged; })
        .def_prop_ro("collapsed", [](const Model& self) { return self.parts().history.collapsed; })
        .def_prop_ro("device", [](const Model& self) { return self.parts().history.device; })
        .def("predict", on_rows<Model>(predict));
}

}  // namespace

void bind_nets(nb::module_& module) {
    using Classifier = NetClassifierModel;
    bind_net<NetRegressorModel>(module, "NetRegressorModel");
    bind_net<Classifier>(module, "NetClassifierModel")
        .def_prop_ro("classes", [](const Classifier& self) { return to_python(self.parts().classes); })
        .def_prop_ro("is_multilabel", &Classifier::is_multilabel)
        .def("with_classes", with_classes<Classifier>)
        .def("probabilities", on_rows<Classifier>(predict_proba));
    bind_options(module);
}

}  // namespace mercer::python
