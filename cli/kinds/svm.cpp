#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <numbers>
#include <numeric>

#include "kernels/kernel_impl.hpp"
#include "kinds/classifier.hpp"
#include "kinds/regressor.hpp"
#include "kinds/svm_arguments.hpp"
#include "models/svm/prediction.hpp"

namespace mercer::cli {
namespace {

/// A table's rows as a model takes them.
class ModelInput {
public:
    ModelInput(const Table& table, const Support& support) : samples_(samples_of(table)) {
        if (table.sparse) return;
        if (!support.kernel) {
            samples_ = Precomputed{table.x};
        } else if (table.features() > support.features()) {  // Only sparse rows may be wider than the training rows.
            wider_ = SparseMatrix::from_dense(table.x);
            samples_ = wider_;
        }
    }

    operator const Samples&() const { return samples_; }

private:
    SparseMatrix wider_;
    Samples samples_;
};

/// What the three predictors share.
template <class Base, class Model>
class SvmPredictor : public Base {
public:
    template <class... BaseArguments>
    explicit SvmPredictor(Model model, const BaseArguments&... arguments)
        : Base(arguments...), model_(std::move(model)) {}

    bool takes_sparse() const override { return parts().support.kernel.has_value(); }
    std::string device(const Context& context, const Table& table) const override {
        return prediction_device(context, model_, input(table));
    }
    void describe(Report& report) const override {
        const Support& support = parts().support;
        const FitSummary& fit = parts().summary;
        report.add("kernel", support.kernel ? readable_text(*support.kernel) : "precomputed");
        report.add("support_vectors", support.count());
        report.add("objective", std::accumulate(fit.objectives.begin(), fit.objectives.end(), 0.0));
        report.add("iterations", std::accumulate(fit.iterations.begin(), fit.iterations.end(), Index{0}));
        report.add("converged", fit.converged);
        report.add("device", fit.device);
    }

protected:
    const Model& model() const { return model_; }
    const auto& parts() const { return model_.parts(); }
    ModelInput input(const Table& table) const { return {table, parts().support}; }

private:
    Model model_;
};

class SvcPredictor : public SvmPredictor<Classifier, SvcModel> {
public:
    SvcPredictor(const SvcModel& fitted, const io::Schema& schema)
        : SvmPredictor(fitted, fitted.parts().classes, schema) {}

    void describe(Report& report) const override {
        report.add("classes", class_names());
        SvmPredictor::describe(report);
    }

private:
    std::vector<Label> answers(const Context& context, const Table& table) const override {
        return predict(context, model(), input(table));
    }
    Matrix probabilities(const Context& context, const Table& table) const override {
        if (parts().sigmoid_slopes.empty()) throw UsageError("--proba needs a model trained with --probability");
        return predict_proba(context, model(), input(table));
    }
};

class SvrPredictor : public SvmPredictor<Regressor, SvrModel> {
public:
    using SvmPredictor::SvmPredictor;

private:
    std::vector<double> model_answers(const Context& context, const Table& table) const override {
        return predict(context, model(), input(table));
    }
    std::vector<double> model_deviations(const Context& /*context*/, const Table& table) const override {
        const std::optional<double> scale = parts().laplace_scale;
        if (!scale) throw UsageError("--std needs a model trained with --probability");
        return std::vector(table.rows(), std::numbers::sqrt2 * *scale);
    }
};

class OneClassPredictor : public SvmPredictor<Predictor, OneClassModel> {
public:
    OneClassPredictor(const OneClassModel& fitted, const io::Schema& /*schema*/) : SvmPredictor(fitted) {}

    bool needs_target() const override { return false; }

    std::vector<TextColumn> predictions(const Context& context, const Table& table) const override {
        const std::vector<double> decisions = decision_function(context, model(), input(table));
        TextColumn signs{"prediction", {}};
        for (const double decision : decisions) signs.cells.emplace_back(decision > 0 ? "1" : "-1");
        return {signs, number_column("decision", decisions)};
    }

    void add_scores(Report& report, const Context& context, const Table& table) const override {
        const std::vector<Label> signs = predict(context, model(), input(table));
        const Index outliers = std::ranges::count(signs, -1);
        report.add("outliers", outliers, fmt::format("{} of {}", outliers, signs.size()));
        const auto is_sign = [](double y) { return y == 1 || y == -1; };
        if (table.y.empty() || !table.labels.empty() || !std::ranges::all_of(table.y, is_sign)) return;
        add_accuracy(report, class_labels(table), signs);
    }
};

template <Formulation formulation>
Trainer make_trainer(Command& command) {
    const auto arguments = std::make_shared<SvmArguments>(formulation);
    arguments->add_to(command);
    Trainer trainer = arguments->trainer();
    trainer.fit = [arguments](const Context& context, const Training& training) {
        return arguments->fit(context, training);
    };
    return trainer;
}

}  // namespace

Kind svc_kind() {
    return {"svc", "C-support vector classifier, one-vs-one", make_trainer<Formulation::svc>,
            make_predictor<SvcPredictor, SvcModel>};
}

Kind nu_svc_kind() {
    return {"nu-svc", "Support vector classifier with a share of errors in place of C",
            make_trainer<Formulation::nu_svc>, make_predictor<SvcPredictor, SvcModel>};
}

Kind svr_kind() {
    return {"svr", "Epsilon-support vector regression", make_trainer<Formulation::svr>,
            make_predictor<SvrPredictor, SvrModel>};
}

Kind nu_svr_kind() {
    return {"nu-svr", "Support vector regression that finds its own epsilon", make_trainer<Formulation::nu_svr>,
            make_predictor<SvrPredictor, SvrModel>};
}

Kind one_class_kind() {
    return {"one-class", "One-class SVM, which finds outliers", make_trainer<Formulation::one_class>,
            make_predictor<OneClassPredictor, OneClassModel>};
}

}  // namespace mercer::cli
