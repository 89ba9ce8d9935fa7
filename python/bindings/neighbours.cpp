#include <nanobind/stl/pair.h>

#include "arrays.hpp"
#include "bindings.hpp"
#include "mercer/nearest.hpp"
#include "model.hpp"
#include "resources.hpp"

namespace mercer::python {
namespace {

std::pair<nb::any, nb::any> distances_and_indices(const Neighbours& found) {
    return {to_python(found.distances), to_python(found.indices, found.distances)};
}

}  // namespace

void bind_neighbours(nb::module_& module) {
    nb::enum_<Distance>(module, "Distance").value("euclidean", Distance::euclidean).value("cosine", Distance::cosine);
    nb::enum_<Among>(module, "Among")
        .value("all", Among::all)
        .value("others", Among::others)
        .value("earlier", Among::earlier);

    module.def("nearest", [](const Resources& resources, Index problems, const BorrowedMatrix& targets,
                             const BorrowedMatrix& sources, Index k, Distance metric, Among among) {
        return distances_and_indices(run(resources, [&](const Context& context) {
            return nearest(context, Batch{problems, targets.view(), sources.view()}, k, {metric, among});
        }));
    });
    module.def("nearest_in_model", [](const Resources& resources, const BorrowedMatrix& targets,
                                      const BoundModel& model, Index k, Among among) {
        return distances_and_indices(run(resources, [&](const Context& context) {
            return nearest(context, targets.view(), model.as<NearestNeighborsModel>(), k, among);
        }));
    });
}

}  // namespace mercer::python
