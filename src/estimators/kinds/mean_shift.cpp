#include "models/mean_shift/mean_shift.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "estimators/trainer.hpp"

namespace mercer::estimators {
namespace {

constexpr std::array<std::string_view, 2> kernel_names = {"tophat", "gaussian"};

/// From each host row to its nearest centre, and to the next.
Matrix nearest_distances(MatrixView centres, MatrixView x) {
    Matrix distances(DType::float64, x.rows(), 2);
    for (Index i = 0; i < x.rows(); ++i) {
        double least = infinity;
        double next = infinity;
        for (Index c = 0; c < centres.rows(); ++c) {
            double squares = 0;
            for (Index k = 0; k < x.cols(); ++k) squares += std::pow(x(i, k) - centres(c, k), 2);
            next = std::min(next, std::max(least, squares));
            least = std::min(least, squares);
        }
        distances.mutable_view().at<double>(i, 0) = std::sqrt(least);
        distances.mutable_view().at<double>(i, 1) = std::sqrt(next);
    }
    return distances;
}

class Clusters final : public ModelOf<Clusters, MeanShiftModel> {
public:
    using ModelOf::ModelOf;

    template <class Visitor>
    static void name_parts(Visitor& part, PartsFor<Visitor, Parts> model) {
        part("kernel", model.kernel, kernel_names);
        part("bandwidth", model.bandwidth);
        part("iterations", model.iterations);
        part("unconverged", model.unconverged);
        part("device", model.device);
        part("centres", model.centres);
        part("labels", model.labels);
    }

    Signature signature() const override {
        return {"mean-shift", model().parts().centres.cols(), model().parts().centres.dtype()};
    }

    Predictions predict(const Context& context, const Samples& x, const Outputs& wanted) const override {
        Predictions found{.labels = mercer::predict(context, model(), dense(x))};
        if (wanted.values && dense(x).space().is_host())
            found.values = nearest_distances(model().parts().centres, dense(x));
        return found;
    }

    std::string prediction_device(const Context& context, const Samples& x) const override {
        return mercer::prediction_device(context, model(), dense(x));
    }

    Record summary(const Encoding& encoding) const override {
        const Parts& fitted = model().parts();
        Record summary = {{"kernel", kernel_names.at(static_cast<std::size_t>(fitted.kernel))},
                          {"bandwidth", one_or_all(unscaled_lengths(encoding, {fitted.bandwidth}))},
                          {"clusters", fitted.centres.rows()}};
        if (const Index left_out = std::ranges::count(fitted.labels, -1); left_out > 0)
            summary.set("unclustered", left_out);
        std::vector<Index> sizes(fitted.centres.rows());
        for (const Index label : fitted.labels) {
            if (label >= 0) ++sizes[label];
        }
        Value::List clusters;
        const Value centres = unscaled(encoding, fitted.centres).view();
        for (const Value& centre : centres.list())
            clusters.emplace_back(
                Record{{"cluster", clusters.size()}, {"rows", sizes[clusters.size()]}, {"center", centre}});
        summary.update({{"iterations", fitted.iterations},
                        {"converged", fitted.unconverged == 0},
                        {"device", fitted.device},
                        {"cluster_centers", clusters}});
        return summary;
    }

    Parameters implied_parameters() const override {
        return {{"kernel", kernel_names.at(static_cast<std::size_t>(model().parts().kernel))}};
    }
};

class MeanShiftTrainer final : public Trainer {
public:
    explicit MeanShiftTrainer(const MeanShiftOptions& options = {}) : options_(options) {
        table.number("bandwidth", options_.bandwidth, above_zero,
                     "The kernel's size. Without it, the mean radius that holds 30% of the rows");
        table.choice("kernel", options_.kernel, kernel_names, "The kernel");
        table.rows("seeds", options_.seeds, "Start from these rows, in place of every training row");
        table.boolean("bin_seeding", options_.bin_seeding, "Start from a grid one bandwidth wide, which is faster")
            .as_flag();
        table.integer("min_bin_freq", options_.min_bin_freq, 1, "The rows that a cell of that grid must hold");
        table.boolean("cluster_all", options_.cluster_all, "Whether training rows far from every centre join one");
        table.integer("max_iter", options_.max_iter, 0, "The most steps for a seed");
    }

    ModelPointer fit(Fit& fit) override {
        const MeanShiftModel model = train(fit.context, dense(fit.data.x), options_);
        if (const Index moving = model.parts().unconverged; moving > 0)
            fit.warn(Warning::Cause::not_converged, "{} of the seeds were still moving after `max_iter={}`: raise it",
                     moving, options_.max_iter);
        if (model.parts().centres.rows() == 1)
            fit.warn(Warning::Cause::unusual,
                     "there is only one cluster: try a lower `bandwidth`, or `normalize=standard`");
        return Clusters::wrap(model);
    }

private:
    MeanShiftOptions options_;
};

}  // namespace

std::vector<Kind> mean_shift_kinds() {
    return {make_kind<MeanShiftTrainer, Clusters>(
        {"mean-shift", "Clusters around the modes of the density", Task::clustering})};
}

}  // namespace mercer::estimators

namespace mercer {

MeanShiftModel fit(const Context& context, MatrixView x, const MeanShiftOptions& options) {
    return fit_typed(context, "mean-shift", estimators::MeanShiftTrainer(options),
                     [&](const Context& bound) { return train(bound, x, options); });
}

}  // namespace mercer
