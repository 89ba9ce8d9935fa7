#include "solvers/smo/sharded_rounds.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/checkpoint.hpp"
#include "core/checks.hpp"
#include "ops/device/tasks.hpp"
#include "solvers/smo/active_set.hpp"
#include "solvers/smo/round_method.hpp"

namespace mercer {
namespace {

/// Every rank has these few places in the working set, and the rest go by its share of the variables.
int places_for(const Communicator& ranks, int capacity, Index local, Index all) {
    constexpr int fewest = smo::most_queues;
    require(ranks.size() * fewest <= capacity, "an SVM takes at most {} ranks, not {}", capacity / fewest,
            ranks.size());
    return fewest + static_cast<int>((capacity - fewest * ranks.size()) * local / std::max<Index>(all, 1));
}

/// A rank with no variables gets one that cannot move, so that no operator meets an empty problem.
DualState state_for(const Communicator& ranks, const DualShard& shard, int places, int groups) {
    static constexpr std::array<double, 3> idle = {};
    const bool is_empty = shard.layout.variables() == 0;
    const DualLayout layout = is_empty ? DualLayout{0, {0, 1}, {Range{0, 1}, Range{1, 0}}} : shard.layout;
    return {shard.rows.backend(),
            ranks,
            {layout},
            is_empty ? MatrixView(idle.data(), 3, 1) : shard.terms.view(),
            static_cast<int>(round_up(places, DualBatch::capacity_unit)),
            groups,
            DType::float32};
}

}  // namespace

ShardedRounds::ShardedRounds(const ShardedSource& source, DualShard shard, SharedWorkingSet& working_set,
                             const DualOptions& options)
    : source_(source),
      shard_(std::move(shard)),
      working_set_(working_set),
      options_(options),
      all_variables_(source.ranks.total(shard_.layout.variables())),
      state_(state_for(source.ranks, shard_,
                       places_for(source.ranks, working_set.capacity, shard_.layout.variables(), all_variables_),
                       options.groups)),
      shrinking_(options.shrinking && all_variables_ > ActiveSet::fewest_worth_shrinking) {}

void ShardedRounds::measure() {
    state_.backend().smo().measure(state_.batch());
    state_.read_status();
}

void ShardedRounds::advance(const Observer& observe) {
    DualStatus whole = state_.status().front();
    RoundMethod method(working_set_.capacity, all_variables_ / source_.ranks.size(), true);
    for (int idle_rounds = 0; whole.is_working();) {
        const int capacity = method.capacity(whole);
        Note note{.extremes = {}, .last_result = last_result_};
        const std::vector<int> nominees = nominate(whole, capacity, note);
        DualPart set = with_gradients(nominees);
        const Index active = read_notes(set.exchange(source_.ranks, Parcel().put(note).bytes()), whole);
        observe({&whole, 1}, [] {});
        if (!whole.is_working()) break;

        if (shrinking_ && idle_rounds == 0 && active < all_variables_ / 3) {
            set_status(whole);
            const Index steps_before = whole.steps;
            solve_active_set(observe);
            whole = state_.status().front();
            if (whole.steps > steps_before) continue;
        }
        // The first idle round may have chosen by stale extremes. The second had the worst pair.
        const DualStatus before = whole;
        whole.moved = 0;
        const bool moved =
            set.count() > 0 && apply(set, nominees, working_set_.optimise(shard_.rows, set, capacity, whole));
        method.observe(before, whole);
        idle_rounds = moved || capacity > DualBatch::smo_capacity ? 0 : idle_rounds + 1;
        whole.stalled = idle_rounds == 2;
    }
    set_status(whole);
}

// The extremes of the whole problem are known only as of the last round. A rank whose own are near them may hold the
// worst variable, and chooses by its own, which puts that one first. Any other chooses by the old ones.
std::vector<int> ShardedRounds::nominate(const DualStatus& last, int capacity, Note& note) {
    const Backend& backend = state_.backend();
    DualBatch batch = state_.batch();
    batch.capacity = places_for(source_.ranks, capacity, shard_.layout.variables(), all_variables_);
    batch.pace = smo::Pace::of(1, capacity);
    DualStatus local;
    backend.smo().measure(batch);
    backend.download(batch.status, &local, sizeof local);
    note.extremes = local.extremes;

    const double near = last.violation() / 4;
    for (int g = 0; g < batch.groups; ++g) {
        smo::Extremes& group = local.extremes[g];
        if (!(group.highest >= last.extremes[g].highest - near)) group.highest = last.extremes[g].highest;
        if (!(group.lowest <= last.extremes[g].lowest + near)) group.lowest = last.extremes[g].lowest;
    }
    local = {local.extremes,           0, last.steps, last.most_steps, std::min(local.set_size, batch.capacity), 0,
             shard_.layout.variables()};
    backend.upload(&local, batch.status, sizeof local);
    backend.smo().select(batch);
    backend.download(batch.status, &local, sizeof local);
    note.active = local.active;

    std::vector<int> chosen(local.set_size);
    backend.download(batch.set, chosen.data(), local.set_size * Index{sizeof(int)});
    std::erase_if(chosen, [&](int v) { return v >= shard_.layout.variables() || shard_.bound(v) == 0; });
    return chosen;
}

DualPart ShardedRounds::with_gradients(std::span<const int> chosen) const {
    DualPart part = DualPart::of(shard_, chosen);
    if (chosen.empty()) return part;
    std::vector<double> gradients(chosen.size());
    state_.backend().gather(state_.column(state_.batch().gradient), std::vector<Index>(chosen.begin(), chosen.end()),
                            {gradients.data(), part.count(), 1});
    for (Index i = 0; i < part.count(); ++i) part.variables[i].linear = gradients[i];
    return part;
}

Index ShardedRounds::read_notes(std::span<const std::string> notes, DualStatus& whole) const {
    Index active = 0;
    whole.extremes = {};
    for (const std::string& bytes : notes) {
        const auto note = ParcelReader(bytes).take<Note>();
        require(!std::isnan(note.extremes[0].gap()), "the gradient overflowed; scale the features, or lower C");
        require(note.last_result == last_result_,
                "the ranks took different steps; give all the same parameters, build and model of processor or GPU");
        for (int g = 0; g < 2; ++g) {
            whole.extremes[g] = {std::max(whole.extremes[g].highest, note.extremes[g].highest),
                                 std::min(whole.extremes[g].lowest, note.extremes[g].lowest)};
        }
        active += note.active;
    }
    return active;
}

bool ShardedRounds::apply(const DualPart& set, std::span<const int> nominees, std::span<const double> coefficients) {
    last_result_ = Fingerprint().add_array(coefficients).value();
    std::vector<double> weights(coefficients.size());
    for (Index i = 0; i < set.count(); ++i) weights[i] = set.variables[i].coefficient - coefficients[i];
    add_to_gradient(set.rows, weights);

    if (!nominees.empty()) {
        // Taking the old value off and adding the new one is exact, where adding their difference could miss a bound.
        const Index count = std::ssize(nominees);
        std::vector<double> terms(2 * count);
        for (Index i = 0; i < count; ++i) {
            terms[count + i] = coefficients[set.local_first + i];
            terms[i] = -std::exchange(shard_.coefficient(nominees[i]), terms[count + i]);
        }
        const Backend& backend = state_.backend();
        const DeviceArray<Index> places(backend, std::vector<Index>(nominees.begin(), nominees.end()));
        const DeviceArray<double> values(backend, terms);
        for (const Index first : {Index{0}, count}) {
            backend.run(tasks::ScatterAddRows{{values.data() + first, count, 1, backend.space()},
                                              places.data(),
                                              state_.column(state_.batch().coefficients)});
        }
    }
    return std::ranges::count(weights, 0.0) < set.count();
}

void ShardedRounds::set_status(const DualStatus& whole) {
    state_.change_status([&](int, DualStatus& status) {
        status = whole;
        status.set_size = 0;
    });
}

void ShardedRounds::solve_active_set(const Observer& observe) {
    DualStatus whole = state_.status().front();
    const ActiveSet part(state_);
    if (2 * source_.ranks.total(std::ssize(part.rows)) > all_variables_)
        return;  // The last round brought many variables back into the active set.

    std::vector<double> changes(shard_.layout.variables());
    {
        ShardedRounds rounds(source_, {shard_.rows.subset(part.rows), {0, {0, 1}, part.segments}, part.terms},
                             working_set_, options_);
        rounds.set_status(ActiveSet::status_within(whole));
        const auto hand_up = [&] {
            for (int i = 0; const int v : part.variables) shard_.coefficient(v) = rounds.shard_.coefficient(i++);
            if (changes.empty()) return;
            state_.backend().upload(&shard_.coefficient(0), state_.batch().coefficients,
                                    std::ssize(changes) * Index{sizeof(double)});
        };
        rounds.advance(followed_by(observe, hand_up));
        hand_up();
        whole.steps = rounds.state_.status().front().steps;
        shrinking_ = !rounds.state_.status().front().stalled;
    }
    for (const int v : part.variables) changes[v] = shard_.coefficient(v) - part.coefficients[v];
    subtract_product(changes);
    set_status(whole);
    measure();
}

void ShardedRounds::refresh_gradient() {
    state_.reset_gradient();
    std::vector<double> coefficients(shard_.layout.variables());
    for (int v = 0; v < shard_.layout.variables(); ++v) coefficients[v] = shard_.coefficient(v);
    subtract_product(coefficients);
}

void ShardedRounds::subtract_product(std::span<const double> weights) {
    constexpr Index rows_per_exchange = 4096;
    std::vector<int> nonzero;
    for (int v = 0; v < std::ssize(weights); ++v) {
        if (weights[v] != 0) nonzero.push_back(v);
    }
    const Index turns = divide_up(source_.ranks.total(std::ssize(nonzero)), rows_per_exchange);
    for (Index turn = 0; turn < turns; ++turn) {
        // Every turn takes from both sides alike, so that its weights cancel as those of the whole do.
        std::vector<int> chosen;
        for (Index i = turn; i < std::ssize(nonzero); i += turns) chosen.push_back(nonzero[i]);
        DualPart part = DualPart::of(shard_, chosen);
        for (Index i = 0; i < part.count(); ++i) part.variables[i].coefficient = weights[chosen[i]];
        part.exchange(source_.ranks);
        std::vector<double> negated(part.count());
        for (Index i = 0; i < part.count(); ++i) negated[i] = -part.variables[i].coefficient;
        add_to_gradient(part.rows, negated);
    }
}

void ShardedRounds::add_to_gradient(const RowBundle& sources, std::span<const double> weights) {
    const Backend& backend = state_.backend();
    const Index rows = shard_.rows.count();
    const MutableMatrixView gradient = state_.column(state_.batch().gradient);
    if (rows == 0) return;
    if (!shard_.layout.has_twins()) return shard_.rows.add_sums(sources, weights, gradient, source_.poll);
    Matrix sums = backend.scratch_matrix(DType::float64, rows, 1);
    backend.fill(sums.mutable_view(), 0);
    shard_.rows.add_sums(sources, weights, sums.mutable_view(), source_.poll);
    for (int side = 0; side < 2; ++side) backend.add_scaled(sums, 1, gradient.row_range(side * rows, rows));
}

}  // namespace mercer
