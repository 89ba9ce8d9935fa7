#include "ops/device/backend.hpp"

#include "ops/device/tasks.hpp"

namespace mercer {

void Backend::fill(MutableMatrixView to, double value) const { run(tasks::Fill{to, value}); }

void Backend::add_scaled(MatrixView from, double factor, MutableMatrixView to) const {
    run(tasks::AddScaled{from, factor, to});
}

}  // namespace mercer
