#include <fmt/format.h>

#include <algorithm>

#include "console.hpp"
#include "kinds/file_units.hpp"
#include "kinds/regressor.hpp"
#include "models/ranking/ranker.hpp"
#include "option_values.hpp"

namespace mercer::cli {
namespace {

Fitted fit_ranker(const RankerOptions& options, const Context& context, const Table& table) {
    const RankerModel model = fit(context, table.x, table.y, options, table.qid);
    if (!model.parts().converged) {
        warn(fmt::format("the gradient is {:.2g} after {} steps, which is above --tol; raise --max-iter or --alpha",
                         model.parts().gradient, model.parts().iterations));
    }
    return {model,
            {{"alpha", options.alpha},
             {"grades", options.grades > 0 ? Json(options.grades) : Json()},
             {"tol", options.tol},
             {"max_iter", options.max_iterations}}};
}

Trainer rank_trainer(Command& command) {
    const auto owner = std::make_shared<RankerOptions>();
    RankerOptions& options = *owner;
    command.add_option("--grades", "N", "Cut the target at its quantiles into this many grades (default: as it is)",
                       [&](const std::string& text) { options.grades = to_integer(text, 2); });
    command.add_option("--alpha", "NUMBER", "The penalty on the squared weights (default: 1)",
                       [&](const std::string& text) { options.alpha = to_not_negative(text); });
    command.add_option("--tol", "NUMBER", "On the gradient of a pair's mean loss (default: 1e-7)",
                       [&](const std::string& text) { options.tol = to_positive(text); });
    command.add_option("--max-iter", "N", "The most steps (default: 500)",
                       [&](const std::string& text) { options.max_iterations = to_integer(text, 1); });
    return {.target = Target::numbers,
            .minds_scales = [] { return false; },
            .fit = [owner](const Context& context,
                           const Training& training) { return fit_ranker(*owner, context, training.table); }};
}

class RankPredictor : public Predictor {
public:
    RankPredictor(const RankerModel& model, const io::Schema& schema) : model_(model), weights_(model.parts().weights) {
        for (Index k = 0; k < std::ssize(weights_); ++k) weights_[k] *= scaling_factor(schema, k);
    }

    void describe(Report& report) const override {
        const RankerParts& parts = model_.parts();
        if (!parts.grade_edges.empty()) report.add("grade_edges", parts.grade_edges);
        report.add("pairs", parts.pairs);
        report.add("weights", weights_);
        report.add("iterations", parts.iterations);
        report.add("device", parts.device);
    }

    std::string device(const Context& context, const Table& table) const override {
        return scoring_device(context, table.x);
    }

    std::vector<TextColumn> predictions(const Context& context, const Table& table) const override {
        return {number_column("prediction", scores(context, table))};
    }

    void add_scores(Report& report, const Context& context, const Table& table) const override {
        require_numeric_target(table);
        const std::vector<double> grades = model_.grades_of(table.y);
        const std::vector<double> found = scores(context, table);
        report.add("wmw", wmw(grades, found, table.qid));
        if (std::ranges::min(grades) < 0) return;
        report.add("ndcg", ndcg(grades, found, table.qid));
        report.add("ndcg_at_10", ndcg(grades, found, table.qid, 10));
    }

private:
    std::vector<double> scores(const Context& context, const Table& table) const {
        return first_column(predict(context, model_, table.x));
    }

    RankerModel model_;
    std::vector<double> weights_;  ///< Of the features as the file has them.
};

}  // namespace

Kind rank_kind() {
    return {"rank", "Linear ranker, from all preferred pairs", rank_trainer,
            make_predictor<RankPredictor, RankerModel>};
}

}  // namespace mercer::cli
