#include "estimators/trainer.hpp"
#include "models/ranking/ranker.hpp"

namespace mercer::estimators {
namespace {

class Ranker final : public ModelOf<Ranker, RankerModel> {
public:
    using ModelOf::ModelOf;

    template <class Visitor>
    static void name_parts(Visitor& part, PartsFor<Visitor, Parts> model) {
        part("weights", model.weights);
        part("grade_edges", model.grade_edges);
        part("pairs", model.pairs);
        part("iterations", model.iterations);
        part("gradient", model.gradient);
        part("converged", model.converged);
        part("device", model.device);
        name_precision(part, model.dtype);
    }

    Signature signature() const override {
        return {"rank", std::ssize(model().parts().weights), model().parts().dtype};
    }

    Predictions predict(const Context& context, const Samples& x, const Outputs& /*wanted*/) const override {
        return {.values = mercer::predict(context, model(), dense(x))};
    }

    std::string prediction_device(const Context& context, const Samples& x) const override {
        return scoring_device(context, dense(x));
    }

    std::vector<double> graded(std::vector<double> y) const override { return model().grades_of(y); }

    Record summary(const Encoding& encoding) const override {
        const Parts& fitted = model().parts();
        std::vector<double> weights = scaling_factors(encoding);
        for (std::size_t k = 0; k < weights.size(); ++k) weights[k] *= fitted.weights[k];
        Record summary;
        if (!fitted.grade_edges.empty()) summary.set("grade_edges", fitted.grade_edges);
        summary.update({{"pairs", fitted.pairs},
                        {"weights", weights},
                        {"iterations", fitted.iterations},
                        {"device", fitted.device}});
        return summary;
    }
};

class RankerTrainer final : public Trainer {
public:
    explicit RankerTrainer(const RankerOptions& options = {}) : options_(options) {
        table.custom(
            "grades", "N", "Cut the target at its quantiles into this many grades",
            [this] { return options_.grades == 0 ? Value() : options_.grades; },
            [this](const Value& value) { options_.grades = value.is_null() ? 0 : to_integer("grades", value, 2); });
        table.number("alpha", options_.alpha, not_negative, "The penalty on the squared weights");
        table.number("tol", options_.tol, above_zero, "On the gradient of a pair's mean loss");
        table.integer("max_iter", options_.max_iterations, 1, "The most steps");
    }

    bool minds_scales() const override { return false; }

    ModelPointer fit(Fit& fit) override {
        const RankerModel model = train(fit.context, dense(fit.data.x), one_target(fit.data), options_, fit.data.qid);
        if (!model.parts().converged) {
            fit.warn(Warning::Cause::not_converged,
                     "the gradient is {:.2g} after {} steps, which is above `tol`: raise `max_iter` or `alpha`",
                     model.parts().gradient, model.parts().iterations);
        }
        return Ranker::wrap(model);
    }

private:
    RankerOptions options_;
};

}  // namespace

std::vector<Kind> ranking_kinds() {
    return {make_kind<RankerTrainer, Ranker>({"rank", "Linear ranker, from all preferred pairs", Task::ranking})};
}

}  // namespace mercer::estimators

namespace mercer {

RankerModel fit(const Context& context, MatrixView x, std::span<const double> y, const RankerOptions& options,
                std::span<const std::int64_t> qid) {
    return fit_typed(context, "rank", estimators::RankerTrainer(options),
                     [&](const Context& bound) { return train(bound, x, y, options, qid); });
}

}  // namespace mercer
