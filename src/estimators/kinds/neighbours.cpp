#include <array>

#include "estimators/trainer.hpp"
#include "models/neighbours/nearest.hpp"

namespace mercer::estimators {
namespace {

constexpr std::array<std::string_view, 2> metric_names = {"euclidean", "cosine"};

class Searchable final : public ModelOf<Searchable, NearestNeighborsModel> {
public:
    using ModelOf::ModelOf;

    template <class Visitor>
    static void name_parts(Visitor& part, PartsFor<Visitor, Parts> model) {
        part("n_neighbors", model.n_neighbors);
        part("metric", model.metric, metric_names);
        part("device", model.device);
        part("rows", model.rows);
    }

    Signature signature() const override {
        return {"nearest", model().parts().rows.cols(), model().parts().rows.dtype()};
    }

    Predictions predict(const Context& /*context*/, const Samples& /*x*/, const Outputs& /*wanted*/) const override {
        throw InvalidArgument(
            "a NearestNeighbors model predicts nothing: search it with `kneighbors` in Python or `nearest` in C++");
    }

    std::string prediction_device(const Context& context, const Samples& x) const override {
        return nearest_device(context, dense(x), model().parts().rows, model().parts().n_neighbors);
    }

    Record summary(const Encoding& /*encoding*/) const override {
        const Parts& fitted = model().parts();
        return {{"metric", metric_names.at(static_cast<std::size_t>(fitted.metric))},
                {"sources", fitted.rows.rows()},
                {"device", fitted.device}};
    }
};

class NeighbourTrainer final : public Trainer {
public:
    explicit NeighbourTrainer(const NearestNeighborsOptions& options = {}) : options_(options) {
        table.integer("n_neighbors", options_.n_neighbors, 1, "How many neighbours a search finds, unless it says");
        table.choice("metric", options_.metric, metric_names, "The distance");
    }

    ModelPointer fit(Fit& fit) override { return Searchable::wrap(train(fit.context, dense(fit.data.x), options_)); }

private:
    NearestNeighborsOptions options_;
};

}  // namespace

std::vector<Kind> neighbour_kinds() {
    return {make_kind<NeighbourTrainer, Searchable>({"nearest", "Rows to search for neighbours", Task::search})};
}

}  // namespace mercer::estimators

namespace mercer {

NearestNeighborsModel fit(const Context& context, MatrixView x, const NearestNeighborsOptions& options) {
    return fit_typed(context, "nearest", estimators::NeighbourTrainer(options),
                     [&](const Context& bound) { return train(bound, x, options); });
}

}  // namespace mercer
