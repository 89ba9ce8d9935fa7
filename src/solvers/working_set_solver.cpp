#include "solvers/working_set_solver.hpp"

#include <algorithm>

namespace mercer {
namespace {

/// The rounds of a smaller problem cost too little to be worth cutting down.
constexpr int fewest_worth_shrinking = 4096;
/// What is set aside drifts meanwhile, so a shrunk problem only brings its violation down to this share.
constexpr double part_reduction = 0.05;

/// The variables of a lone problem that may still move, with their arrays.
struct Unsettled {
    std::vector<double> coefficients;  ///< Of the whole problem.
    std::vector<int> variables;
    std::vector<Index> rows;
    std::array<Range, 2> segments;
    Matrix terms;  ///< With the gradient as the linear term: the gradient is all that rounds need of it.

    explicit Unsettled(const DualState& state) {
        const DualBatch& batch = state.batch();
        const DualLayout& layout = state.layouts().front();
        const DualStatus& status = state.status().front();
        Matrix all(DType::float64, 3 * state.variables(), 1);
        for (Index i = 0; double* array : {batch.bounds, batch.gradient, batch.coefficients}) {
            state.backend().copy(state.column(array),
                                 all.mutable_view().row_range(i++ * state.variables(), state.variables()));
        }
        const MatrixView arrays(&all.view().at<double>(0, 0), 3, state.variables());

        const double per_violation = 1 / status.violation();
        for (int v = 0; v < layout.variables(); ++v) {
            const smo::Extremes group = status.extremes[batch.groups == 2 ? layout.side(v) : 0];
            const smo::Depth depth(arrays(1, v), arrays(2, v), arrays(0, v), group, per_violation);
            if (depth.value >= smo::Depth::settled) continue;
            variables.push_back(v);
            rows.push_back(layout.row(v));
            ++segments[layout.side(v)].count;
        }
        segments[1].first = segments[0].count;
        terms = Matrix(DType::float64, 3, std::ssize(variables));
        for (Index i = 0; i < 3 * terms.cols(); ++i) {
            terms.mutable_view().at<double>(i / terms.cols(), i % terms.cols()) =
                arrays(i / terms.cols(), variables[i % terms.cols()]);
        }
        coefficients.assign(&arrays.at<double>(2, 0), &arrays.at<double>(2, 0) + arrays.cols());
    }
};

}  // namespace

WorkingSetSolver::WorkingSetSolver(const KernelSource& source, const BatchPlan& plan, KernelValues& values,
                                   DualState& state, bool shrinking)
    : source_(source),
      plan_(plan),
      values_(values),
      state_(state),
      shrinking_(shrinking && plan.bytes_for_shrinking > 0) {}

void WorkingSetSolver::measure() {
    source_.backend.smo().measure(state_.batch());
    state_.read_status();
}

void WorkingSetSolver::advance(const Observer& observe) {
    const SmoOps& smo = source_.backend.smo();
    const DualBatch& batch = state_.batch();
    while (state_.list_working()) {
        for (int round = 0; round < values_.rounds_at_once(); ++round) {
            smo.select(batch);
            values_.fill_blocks(batch);
            smo.optimise(batch);
            values_.update_gradient(batch);
            smo.measure(batch);
        }
        state_.read_status();
        observe(state_.status());
        if (shrinking_pays()) shrinking_ = solve_unsettled(observe);
    }
}

bool WorkingSetSolver::shrinking_pays() const {
    const DualStatus& status = state_.status().front();
    const int variables = state_.batch().most_variables;
    return shrinking_ && status.is_working() && variables > fewest_worth_shrinking && status.unsettled < variables / 3;
}

bool WorkingSetSolver::solve_unsettled(const Observer& observe) {
    const Backend& backend = source_.backend;
    const DualStatus whole = state_.status().front();
    Unsettled part(state_);
    const Index count = std::ssize(part.rows);
    if (2 * count > state_.variables()) return true;  // The last round unsettled many.

    RowCosts costs = source_.rows.costs();
    costs.held_bytes = costs.held_bytes / state_.layouts().front().distinct_rows() * count;
    const DualLayout layout{0, {0, 1}, part.segments};
    const std::optional<BatchPlan> plan = plan_alone(backend, costs, layout, plan_.bytes_for_shrinking);
    if (!plan) return false;

    std::vector<double> solved(count);
    DualStatus reached;
    {
        const std::unique_ptr<KernelRows> rows = source_.rows.subset(backend, part.rows);
        const KernelSource source{backend, *rows, part.segments, source_.poll};
        const std::unique_ptr<KernelValues> values = make_values(source, *plan);
        DualState state(backend, state_.communicator(), {layout}, part.terms, plan->capacity, state_.batch().groups,
                        costs.dtype);
        state.change_status([&](int, DualStatus& status) {
            status = {whole.extremes, std::max(whole.goal, part_reduction * whole.violation()), whole.steps,
                      whole.most_steps};
        });
        WorkingSetSolver(source, *plan, *values, state, true).advance(observe);
        backend.download(state.batch().coefficients, solved.data(), count * Index{sizeof(double)});
        reached = state.status().front();
    }

    std::vector<double> changes(part.coefficients.size());
    for (Index i = 0; i < count; ++i) {
        const int v = part.variables[i];
        changes[v] = solved[i] - part.coefficients[v];
        part.coefficients[v] = solved[i];
    }
    const Index bytes = std::ssize(changes) * Index{sizeof(double)};
    backend.upload(changes.data(), state_.batch().coefficients, bytes);
    values_.subtract_product(state_.batch());
    backend.upload(part.coefficients.data(), state_.batch().coefficients, bytes);
    state_.change_status([&](int, DualStatus& status) { status.steps = reached.steps; });
    measure();
    return !reached.stalled;
}

}  // namespace mercer
