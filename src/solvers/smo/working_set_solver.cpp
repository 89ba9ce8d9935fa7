#include "solvers/smo/working_set_solver.hpp"

#include "solvers/smo/active_set.hpp"
#include "solvers/smo/round_method.hpp"

namespace mercer {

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
    RoundMethod method(state_.batch().capacity, state_.variables(), source_.rows.costs().dims <= cheap_dims);
    while (state_.list_working()) {
        const DualStatus before = state_.status().front();
        DualBatch batch = state_.batch();
        batch.capacity = method.capacity(before);
        batch.measures_gain = method.has_choice(before);
        const int rounds = batch.measures_gain ? 1 : values_.rounds_at_once();
        for (int round = 0; round < rounds; ++round) {
            smo.select(batch);
            values_.fill_blocks(batch);
            smo.optimise(batch);
            values_.update_gradient(batch);
            smo.measure(batch);
        }
        state_.read_status();
        method.observe(before, state_.status().front());
        // Only SMO's exact steps show that no progress is left.
        if (batch.is_wide() && state_.status().front().stalled)
            state_.change_status([](int, DualStatus& status) { status.stalled = false; });
        observe(state_.status(), [] {});
        if (shrinking_pays()) shrinking_ = solve_active_set(observe);
    }
}

void WorkingSetSolver::refresh_gradient() {
    state_.reset_gradient();
    values_.subtract_product(state_.batch());
}

bool WorkingSetSolver::shrinking_pays() const {
    const DualStatus& status = state_.status().front();
    const int variables = state_.batch().most_variables;
    return shrinking_ && status.is_working() && variables > ActiveSet::fewest_worth_shrinking &&
           status.active < variables / 3 && values_.are_worth_recomputing();
}

bool WorkingSetSolver::solve_active_set(const Observer& observe) {
    const Backend& backend = source_.backend;
    const DualStatus whole = state_.status().front();
    ActiveSet part(state_);
    const Index count = std::ssize(part.rows);
    if (2 * count > state_.variables()) return true;  // The last round brought many variables back into the active set.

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
        state.change_status([&](int, DualStatus& status) { status = ActiveSet::status_within(whole); });
        const auto hand_up = [&] {
            backend.download(state.batch().coefficients, solved.data(), count * Index{sizeof(double)});
            std::vector<double> all = part.coefficients;
            for (Index i = 0; i < count; ++i) all[part.variables[i]] = solved[i];
            backend.upload(all.data(), state_.batch().coefficients, std::ssize(all) * Index{sizeof(double)});
        };
        WorkingSetSolver(source, *plan, *values, state, true).advance(followed_by(observe, hand_up));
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
