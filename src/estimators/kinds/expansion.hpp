#pragma once

#include <array>

#include "estimators/trainer.hpp"
#include "mercer/gaussian_process.hpp"
#include "mercer/kernel_regression.hpp"
#include "models/regression/expansion.hpp"
#include "models/regression/solver_choice.hpp"

// What the regressors that are a weighted sum of kernels share.

namespace mercer::estimators {

template <class Self, class Typed>
// NOLINTNEXTLINE(*-crtp-constructor-accessibility): it is abstract.
class ExpansionModel : public ModelOf<Self, Typed> {
public:
    using ModelOf<Self, Typed>::ModelOf;

    Signature signature() const override {
        return {Self::kind, expansion().points.cols(), expansion().points.dtype(), {}, expansion().weights.cols()};
    }

    Predictions predict(const Context& context, const Samples& x, const Outputs& wanted) const override {
        return {.values = wanted.values ? mercer::predict(context, this->model(), dense(x)) : Matrix()};
    }

    std::string prediction_device(const Context& context, const Samples& x) const override {
        return mercer::prediction_device(context, expansion(), dense(x));
    }

    Parameters implied_parameters() const override { return {{"kernel", expansion().kernel}}; }

protected:
    const KernelExpansion& expansion() const { return this->model().parts().expansion; }
};

template <class Visitor>
void name_expansion(Visitor& part, PartsFor<Visitor, KernelExpansion> expansion) {
    part("kernel", expansion.kernel);
    part("collapsed", expansion.collapsed);
    part("points", expansion.points);
    part("weights", expansion.weights);
}

template <class Visitor>
void name_solve(Visitor& part, PartsFor<Visitor, SolveSummary> summary) {
    part("solver", summary.solver, linear_solver_names);
    part("iterations", summary.iterations);
    part("residual", summary.residual);
    part("converged", summary.converged);
    part("device", summary.device);
}

inline void declare_solver(OptionTable& table, LinearSolver& solver, double& tol) {
    table.choice("solver", solver, linear_solver_names, "cg never stores the kernel matrix");
    table.number("tol", tol, open_unit, "On the relative residual");
}

inline void add_solve(Record& summary, const SolveSummary& solve) {
    summary.set("solver", name_of(solve.solver));
    if (solve.solver == LinearSolver::cg) summary.set("iterations", solve.iterations);
    summary.update({{"residual", solve.residual}, {"device", solve.device}});
}

inline void warn_unless_solved(Fit& fit, const SolveSummary& solve, std::string_view fix) {
    if (solve.converged) return;
    fit.warn(Warning::Cause::not_converged, "the solve by {} reached a residual of {:.2g}, above `tol`: {}",
             name_of(solve.solver), solve.residual, fix);
}

inline void warn_if_collapsed(Fit& fit, const KernelExpansion& expansion) {
    if (!expansion.collapsed) return;
    fit.warn(Warning::Cause::poor_fit,
             "the model gives one value to nearly every input: scale the features with `normalize=standard`, or change "
             "the kernel's scale");
}

}  // namespace mercer::estimators
