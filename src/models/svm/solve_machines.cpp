#include "models/svm/solve_machines.hpp"

#include <algorithm>
#include <map>

#include "core/checks.hpp"
#include "solvers/smo/chunked_start.hpp"

namespace mercer {
namespace {

/// A problem of at most this many rows is first solved whole by one rank, as one chunk. Its rounds would be mostly the
/// working set, which sharding does not speed up. The limit is higher where the other ranks have problems to take.
constexpr Index most_rows_for_one_rank(Index problems) { return problems > 1 ? 16384 : 2048; }
/// Each rank gets about this many of those between two chances of a checkpoint.
constexpr Index problems_per_turn = 4;

/// Keeps each problem's coefficients in a checkpoint: those of one rank after another.
class Journal {
public:
    Journal(const Communicator& ranks, Checkpoint* checkpoint)
        : ranks_(ranks), checkpoint_(checkpoint != nullptr && checkpoint->is_on() ? checkpoint : nullptr) {}

    bool is_on() const { return checkpoint_ != nullptr; }

    std::optional<DualStart> find(Index problem, Index local_variables) const {
        if (checkpoint_ == nullptr || !checkpoint_->state().contains(name_of(problem))) return std::nullopt;
        const std::vector<double>& all = checkpoint_->state().at(name_of(problem));
        const Range local_range = ranks_.place_of(local_variables);
        require(local_range.end() <= std::ssize(all),
                "the checkpoint has too few coefficients; delete it to start again");
        return DualStart{{all.begin() + local_range.first, all.begin() + local_range.end()}};
    }

    /// Keeps every solution, and work in progress when a save is due.
    void note(const SolvedWave& wave, const CatchUp& catch_up) {
        if (checkpoint_ == nullptr) return;
        const bool is_due = checkpoint_->is_due();
        if (!is_due && wave.solutions.empty()) return;
        catch_up();
        const std::vector<double> coefficients = wave.download(wave.batch.coefficients);
        for (std::size_t i = 0; i < wave.problems.size(); ++i) {
            unsaved_[name_of(wave.problems[i])] =
                ranks_.gather(std::span(coefficients).subspan(wave.layouts[i].offset, wave.layouts[i].variables()));
        }
        if (is_due) save();
    }

    void save() {
        if (!unsaved_.empty()) checkpoint_->save(std::exchange(unsaved_, {}));
    }

private:
    static std::string name_of(Index problem) { return fmt::format("coefficients.{}", problem); }

    const Communicator& ranks_;
    Checkpoint* checkpoint_;
    CheckpointState unsaved_;
};

/// A run of the problems, some of them with another start.
class StartedProblems final : public DualProblems {
public:
    StartedProblems(DualProblems& all, Range run, Journal& journal) : all_(all), run_(run), journal_(journal) {}

    Index count() const override { return run_.count; }
    std::array<int, 2> segments(Index problem) const override { return all_.segments(run_.first + problem); }

    void describe(Index problem, const DualTerms& terms) const override {
        all_.describe(run_.first + problem, terms);
        if (const auto start = starts.find(run_.first + problem); start != starts.end())
            std::ranges::copy(start->second.coefficients, terms.start.begin());
    }

    EarlierSolve earlier_solve(Index problem) const override {
        const auto found = earlier_solves.find(run_.first + problem);
        return found != earlier_solves.end() ? found->second : EarlierSolve();
    }

    void observe(const SolvedWave& wave, const CatchUp& catch_up) override {
        if (journal_.is_on()) pass_on(wave, catch_up);
    }
    void take(const SolvedWave& wave) override {
        pass_on(wave, [] {});
    }

    std::map<Index, DualStart> starts;  ///< By their numbers among all the problems.
    std::map<Index, EarlierSolve> earlier_solves;

private:
    void pass_on(SolvedWave wave, const CatchUp& catch_up) {
        std::vector<Index> problems(wave.problems.begin(), wave.problems.end());
        for (Index& problem : problems) problem += run_.first;
        std::vector<DualSolution> solutions(wave.solutions.begin(), wave.solutions.end());
        for (std::size_t i = 0; i < solutions.size(); ++i) {
            if (const auto start = starts.find(problems[i]); start != starts.end())
                solutions[i].steps += start->second.steps;
        }
        wave.problems = problems;
        wave.solutions = solutions;
        journal_.note(wave, catch_up);
        if (!solutions.empty()) all_.take(wave);
    }

    DualProblems& all_;
    Range run_;
    Journal& journal_;
};

}  // namespace

void solve_machines(const Context::Impl& context, const TrainingRows& rows, const Formulation& formulation,
                    DualProblems& problems, const SolvePlan& plan) {
    const Communicator& ranks = *context.communicator;
    const Chunking chunking = plan.chunking.value_or(Chunking{most_rows_for_one_rank(problems.count())});
    require(rows.shard || !plan.chunking, "chunked training needs the rows' features, not a precomputed kernel");
    std::vector<Index> sizes(formulation.segments.size());
    std::ranges::transform(formulation.segments, sizes.begin(),
                           [&](Range segment) { return ranks.total(segment.count); });

    DualOptions options = formulation.options;
    options.tolerance = plan.tolerance.value_or(options.tolerance);
    Journal journal(ranks, plan.checkpoint);
    double done = 0;
    const auto poll = [&] { context.report(plan.stage, done); };
    const Index step = ranks.is_alone() ? problems.count() : problems_per_turn * ranks.size();
    for (Index first = 0; first < problems.count(); first += step) {
        const Range run = piece_at(first, step, problems.count());
        StartedProblems started(problems, run, journal);
        std::vector<Index> in_chunks;
        for (Index problem = run.first; problem < run.end(); ++problem) {
            const auto [a, b] = problems.segments(problem);
            const bool for_one_rank = !ranks.is_alone() && sizes[a] + (a == b ? 0 : sizes[b]) <= chunking.size;
            if (plan.earlier != nullptr && plan.earlier->starts.contains(problem)) {
                const DualStart& start = started.starts[problem] = plan.earlier->starts.at(problem);
                // The steps of chunks are capped apart.
                EarlierSolve& earlier = started.earlier_solves[problem] = {plan.chunking ? 0 : start.steps};
                if (plan.earlier->meet_tolerance)
                    earlier.support = std::ssize(start.coefficients) - std::ranges::count(start.coefficients, 0.0);
            } else if (auto saved =
                           journal.find(problem, formulation.segments[a].count + formulation.segments[b].count)) {
                started.starts[problem] = std::move(*saved);
            } else if (plan.chunking || for_one_rank) {
                in_chunks.push_back(problem);
            }
        }
        if (!in_chunks.empty()) {
            std::vector<DualStart> starts = chunked_starts({ranks, *rows.shard, formulation.segments, poll}, problems,
                                                           in_chunks, options, {chunking.size, chunking.keep});
            for (std::size_t i = 0; i < starts.size(); ++i) started.starts[in_chunks[i]] = std::move(starts[i]);
        }

        const auto progress = [&](double fraction) {
            done = (static_cast<double>(first) + fraction * static_cast<double>(run.count)) /
                   static_cast<double>(problems.count());
            poll();
        };
        if (rows.whole) {
            solve_duals({rows.backend, *rows.whole, formulation.segments, poll}, started, options, progress);
        } else {
            solve_sharded_duals({ranks, *rows.shard, formulation.segments, poll}, started, options, progress);
        }
    }
    journal.save();
}

}  // namespace mercer
