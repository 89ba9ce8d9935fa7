// The functions that are no estimator, and what one kind of model alone can do.

#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "arrays.hpp"
#include "bindings.hpp"
#include "mercer/mercer.hpp"
#include "model.hpp"
#include "resources.hpp"

namespace mercer::python {
namespace {

using Rows = const BorrowedMatrix&;
using Values = const HostVector<double>&;
using Queries = const HostVector<std::int64_t>&;

NetModel net_of(const BoundModel& net) {
    if (net.model->signature().classes.empty()) return net.as<NetRegressorModel>();
    return net.as<NetClassifierModel>();
}

/// Each layer's weights and biases, as views.
std::vector<std::pair<nb::any, nb::any>> net_layers(nb::pointer_and_handle<BoundModel> self) {
    const NetModel net = net_of(*self.p);
    std::vector<std::pair<nb::any, nb::any>> layers;
    layers.reserve(net.layers());
    for (Index l = 0; l < net.layers(); ++l)
        layers.emplace_back(read_only_view(net.weights(l), self.h), read_only_view(net.biases(l), self.h));
    return layers;
}

BoundModel net_with_weights(const BoundModel& net, Rows row) {
    NetParts parts = net_of(net).parts();
    parts.weights = Matrix::copy_of(row.view());
    return {(parts.classes.empty() ? Estimator(NetRegressorModel(parts)) : Estimator(NetClassifierModel(parts)))
                .impl()
                .model};
}

}  // namespace

void bind_functions(nb::module_& module) {
    module.def("net_layers", net_layers);
    module.def("net_with_weights", net_with_weights);
    module.def("pairwise_decisions", [](const Resources& resources, const BoundModel& model, const BorrowedSamples& x) {
        return to_python(run(resources, [&](const Context& context) {
            return estimators::pairwise_decisions(context, model.as<SvcModel>(), x.get());
        }));
    });
    module.def("sample_density", [](const BoundModel& model, Index count, std::uint64_t seed) {
        return to_python(sample(model.as<KernelDensityModel>(), count, seed));
    });
    module.def("sheather_jones", [](const Resources& resources, Rows x, bool exact) {
        return to_python(
            run(resources, [&](const Context& context) { return sheather_jones(context, x.view(), {exact}); }));
    });
    module.def("segment_image", [](const Resources& resources, Rows pixels, Index width, double spatial, double color,
                                   Index min_region, double white) {
        Segmentation result = run(resources, [&](const Context& context) {
            return segment_image(context, pixels.view(), width, {spatial, color, min_region, white});
        });
        return std::pair(to_python(std::move(result.labels)), to_python(result.filtered));
    });
    module.def("kernel_solve", [](const Resources& resources, const Kernel& kernel, Rows points, Rows rhs, double ridge,
                                  double tol, std::uint8_t solver) {
        const KernelSolution found = run(resources, [&](const Context& context) {
            return kernel_solve(context, points.view(), rhs.view(),
                                {kernel, ridge, tol, static_cast<LinearSolver>(solver)});
        });
        return std::tuple(to_python(found.x), static_cast<int>(found.summary.solver), found.summary.residual,
                          found.summary.converged);
    });
    module.def(
        "wmw", [](Values y, Values scores, Queries qid) { return wmw(as_span(y), as_span(scores), as_span(qid)); },
        nb::call_guard<nb::gil_scoped_release>());
    module.def(
        "ndcg",
        [](Values y, Values scores, Queries qid, Index k) {
            return ndcg(as_span(y), as_span(scores), as_span(qid), k);
        },
        nb::call_guard<nb::gil_scoped_release>());
}

}  // namespace mercer::python
