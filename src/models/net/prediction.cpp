#include "models/net/prediction.hpp"

#include <algorithm>
#include <functional>

#include "core/checks.hpp"
#include "core/context_impl.hpp"
#include "core/retry.hpp"
#include "core/sparse.hpp"
#include "models/host_rows.hpp"
#include "models/input_checks.hpp"
#include "models/net/examples.hpp"
#include "models/net/network.hpp"
#include "models/results.hpp"
#include "ops/device/tasks.hpp"
#include "ops/device/workers.hpp"

namespace mercer {
namespace {

Workload workload_of(const NetLayout& layout, DType weights, const Samples& x) {
    return Workload{static_cast<double>(x.rows()) * layout.operations_per_row(), x.values().space()}.in(
        common_dtype(x.values().dtype(), weights));
}

class Prediction {
public:
    Prediction(const Context& context, const NetModel& model, const Samples& x)
        : context_(context.impl()),
          parts_(model.parts()),
          layout_(parts_.shape),
          x_(x),
          dtype_(common_dtype(x.values().dtype(), parts_.weights.dtype())),
          devices_(context_.backends_for(workload_of(layout_, parts_.weights.dtype(), x))) {
        require_trained_features(x.cols(), parts_.shape.features);
        require(x.precomputed() == nullptr, "a network takes no precomputed kernel");
        if (x.sparse() != nullptr) require_finite_features(*x.sparse());
    }

    /// Where `x` lives.
    Matrix result(Index cols) const {
        return new_result(*devices_.front(), dtype_, x_.rows(), cols, x_.values().space());
    }

    /// Calls `use(backend, first row, sums)` for each group of rows, from several threads.
    void run(const std::function<void(const Backend&, Index, MutableMatrixView)>& use) const {
        const Backends workers = shared_out();
        const Index share = divide_up(x_.rows(), std::ssize(workers));
        const auto work = [&](int worker, const ProgressCallback& progress) {
            const Range worker_rows = piece_at(std::min(worker * share, x_.rows()), share, x_.rows());
            if (worker_rows.count == 0) return;
            const Backend& backend = *workers[worker];
            const Index step = std::min(rows_per_group(backend), worker_rows.count);
            Network network(backend, layout_, parts_.weights, dtype_, step, reads_sparse());
            for (Index first = worker_rows.first; first < worker_rows.end(); first += step) {
                progress(static_cast<double>(first - worker_rows.first) / static_cast<double>(worker_rows.count));
                use(backend, first, forward(backend, network, piece_at(first, step, worker_rows.end())));
            }
            backend.finish();
        };
        devices_.front()->finish();  // The workers have queues of their own.
        run_workers(workers, work, [&](double done) { context_.report("predicting", done); });
    }

private:
    bool reads_sparse() const { return x_.sparse() != nullptr && parts_.shape.convolutions.empty(); }

    MutableMatrixView forward(const Backend& backend, Network& network, Range rows) const {
        if (reads_sparse()) {
            const SparseInput input{{backend, gather_rows(*x_.sparse(), numbers_in(rows), dtype_)}, {}};
            return network.forward({input, rows.count});
        }
        const Matrix images = x_.sparse() != nullptr ? to_dense(row_range(*x_.sparse(), rows)) : Matrix();
        const Matrix input = backend.resident(
            x_.sparse() != nullptr ? images.view() : x_.values().row_range(rows.first, rows.count), dtype_);
        require_finite_features(backend, input, rows.first);
        return network.forward(input.view());
    }

    Index row_bytes() const {
        return ((reads_sparse() ? values_per_row(x_) : x_.cols()) + layout_.values_per_row() + 1) * size_of(dtype_);
    }

    Index rows_per_group(const Backend& backend) const {
        require_room(backend, layout_.size() * size_of(dtype_) + row_bytes(), "this network");
        const Index spare = backend.memory_budget() - layout_.size() * size_of(dtype_);
        const auto by_time = static_cast<Index>(backend.operations_per_slice(dtype_) / layout_.operations_per_row());
        return std::max<Index>(std::min(std::min(backend.nets().group_bytes(), spare) / row_bytes(), by_time), 1);
    }

    /// Rows that must cross to a GPU get a worker for each stream, so that one copies while another works.
    Backends shared_out() const {
        if (x_.rows() <= rows_per_group(*devices_.front())) return {devices_.front()};
        Backends workers;
        for (const auto& device : devices_) {
            const int ways = x_.values().space() == device->space() ? 1 : device->streams();
            add_workers(workers, device, ways);
        }
        return workers;
    }

    const Context::Impl& context_;
    const NetParts& parts_;
    NetLayout layout_;
    Samples x_;
    DType dtype_;
    Backends devices_;
};

/// With `both_classes`, the one output p gives the columns 1 - p and p.
Matrix answers(const Context& context, const NetModel& model, const Samples& x, bool both_classes) {
    return with_retries(context, [&](const Context& attempt) {
        const NetShape& shape = model.parts().shape;
        const Prediction prediction(attempt, model, x);
        Matrix result = prediction.result(both_classes ? 2 : shape.outputs);
        const MutableMatrixView all = result.mutable_view();
        prediction.run([&](const Backend& backend, Index first, MutableMatrixView sums) {
            const MutableMatrixView out = all.row_range(first, sums.rows());
            if (both_classes) {
                // As logistic(-z), a small 1 - p keeps its digits.
                Matrix opposite = backend.scratch_matrix(sums.dtype(), sums.rows(), 1);
                backend.fill(opposite.mutable_view(), 0);
                backend.add_scaled(sums, -1, opposite.mutable_view());
                backend.run(tasks::ApplyLink{shape.link, opposite.mutable_view()});
                backend.copy(opposite, out.col_range(0, 1));
            }
            if (shape.link != OutputLink::identity) backend.run(tasks::ApplyLink{shape.link, sums});
            backend.copy(sums, out.col_range(both_classes ? 1 : 0, shape.outputs));
        });
        return result;
    });
}

}  // namespace

std::string prediction_device(const Context& context, const NetModel& model, const Samples& x) {
    return context.impl()
        .backend_for(workload_of(NetLayout(model.parts().shape), model.parts().weights.dtype(), x))
        ->name();
}

Matrix predict(const Context& context, const NetRegressorModel& model, const Samples& x) {
    return answers(context, model, x, false);
}

Matrix predict_proba(const Context& context, const NetClassifierModel& model, const Samples& x) {
    return answers(context, model, x, model.parts().shape.outputs == 1);
}

std::vector<Label> predict(const Context& context, const NetClassifierModel& model, const Samples& x) {
    return with_retries(context, [&](const Context& attempt) {
        std::vector<Label> labels(x.rows());
        Prediction(attempt, model, x).run([&](const Backend& backend, Index first, MutableMatrixView sums) {
            const DeviceArray<std::int32_t> indices(backend, sums.rows());
            backend.run(tasks::ChooseClasses{sums, indices.data()});
            std::ranges::transform(indices.download(backend), labels.begin() + first,
                                   [&](std::int32_t index) { return model.parts().classes[index]; });
        });
        return labels;
    });
}

}  // namespace mercer
