#include "solvers/smo/chunked_start.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

namespace mercer {
namespace {

/// A pool that keeps more than this fraction of its rows has stopped shrinking.
constexpr double stagnant = 0.8;

/// A chunk as a problem of its own, for one rank.
class ChunkProblem final : public DualProblems {
public:
    explicit ChunkProblem(const DualPart& chunk) : chunk_(chunk), order_(numbers_in({0, chunk.count()})) {
        const auto second =
            std::ranges::stable_partition(order_, [&](Index i) { return chunk.variables[i].side == 0; });
        const Index first_count = chunk.count() - std::ssize(second);
        segments_ = {Range{0, first_count}, Range{first_count, std::ssize(second)}};
    }

    DualStart solve(const ShardedSource& source, const DualOptions& options) {
        const std::unique_ptr<KernelRows> rows = source.rows.rows_of(chunk_.rows, order_);
        solve_duals({source.rows.backend(), *rows, segments_, source.poll}, *this, options,
                    [&](double) { source.poll(); });
        return solution_;
    }

    Index count() const override { return 1; }
    std::array<int, 2> segments(Index /*problem*/) const override { return {0, 1}; }

    void describe(Index /*problem*/, const DualTerms& terms) const override {
        for (Index v = 0; v < chunk_.count(); ++v) {
            const DualPart::Variable& variable = chunk_.variables[order_[v]];
            terms.bounds[v] = variable.bound;
            terms.linear[v] = variable.linear;
            terms.start[v] = variable.coefficient;
        }
    }

    void take(const SolvedWave& wave) override {
        const std::vector<double> solved = wave.download(wave.batch.coefficients);
        solution_ = {std::vector<double>(solved.size()), wave.solutions.front().steps};
        for (Index v = 0; v < chunk_.count(); ++v) solution_.coefficients[order_[v]] = solved[v];
    }

private:
    const DualPart& chunk_;
    std::vector<Index> order_;  ///< The first side, then the second.
    std::array<Range, 2> segments_;
    DualStart solution_;
};

/// This rank's rows of one problem that are still in play. A row is known by its first variable.
class Pool {
public:
    Pool(const Communicator& ranks, DualShard local) : shard(std::move(local)), ranks_(ranks) {
        for (int v = 0; v < shard.layout.distinct_rows(); ++v) {
            if (shard.bound(v) != 0) rows_.push_back(v);
        }
        total_ = ranks.total(std::ssize(rows_));
    }

    /// Returns the number of chunks, which is 0 once the pool is done.
    Index deal(Index size) {
        if (is_done_) return 0;
        // Dealt in this order, every chunk gets its share of each side, and about the same sum of coefficients.
        std::ranges::stable_sort(rows_, {}, [&](int v) { return std::pair(shard.layout.side(v), net_coefficient(v)); });
        rows_before_ = ranks_.place_of(std::ssize(rows_)).first;
        return chunks_ = divide_up(total_, size);
    }

    std::vector<int> variables_in(Index chunk) const {
        std::vector<int> variables;
        for (Index i = (chunk + chunks_ - rows_before_ % chunks_) % chunks_; i < std::ssize(rows_); i += chunks_) {
            variables.push_back(rows_[i]);
            if (shard.layout.has_twins()) variables.push_back(twin_of(rows_[i]));
        }
        return variables;
    }

    /// Keeps the support vectors, those at a bound too, and an even sample of the other rows.
    void thin_out(double keep) {
        if (is_done_) return;
        double others = 0;
        std::erase_if(rows_, [&](int v) {
            if (shard.coefficient(v) != 0 || shard.coefficient(twin_of(v)) != 0) return false;
            ++others;
            return std::floor(others * keep) == std::floor((others - 1) * keep);
        });
        const Index before = std::exchange(total_, ranks_.total(std::ssize(rows_)));
        is_done_ = chunks_ <= 1 || static_cast<double>(total_) > stagnant * static_cast<double>(before);
    }

    DualShard shard;
    Index steps = 0;

private:
    int twin_of(int v) const { return shard.layout.has_twins() ? v + shard.layout.distinct_rows() : v; }
    double net_coefficient(int v) { return shard.coefficient(v) + shard.coefficient(twin_of(v)); }

    const Communicator& ranks_;
    std::vector<int> rows_;
    Index total_ = 0;        ///< On all the ranks.
    Index rows_before_ = 0;  ///< On those below this one.
    Index chunks_ = 0;
    bool is_done_ = false;
};

struct Chunk {
    Pool* pool;
    Index number;
};

/// Rank r solves chunks[r].
void solve_wave(const ShardedSource& source, std::span<const Chunk> chunks, const DualOptions& options) {
    std::optional<DualPart> local_chunk;
    std::vector<Index> local_firsts;
    for (const auto& [pool, number] : chunks) {
        DualPart part = DualPart::of(pool->shard, pool->variables_in(number));
        part.exchange(source.ranks);
        local_firsts.push_back(part.local_first);
        if (std::ssize(local_firsts) == source.ranks.rank() + 1) local_chunk = std::move(part);
    }
    const DualStart solved = local_chunk ? ChunkProblem(*local_chunk).solve(source, options) : DualStart();

    const std::vector<std::string> results =
        source.ranks.each_text(Parcel().put(solved.steps).put_array(solved.coefficients).bytes());
    for (std::size_t r = 0; r < chunks.size(); ++r) {
        Pool& pool = *chunks[r].pool;
        ParcelReader result(results[r]);
        pool.steps += result.take<Index>();
        std::vector<double> coefficients;
        result.take_onto(coefficients);
        for (Index i = local_firsts[r]; const int v : pool.variables_in(chunks[r].number))
            pool.shard.coefficient(v) = coefficients[i++];
    }
}

}  // namespace

std::vector<DualStart> chunked_starts(const ShardedSource& source, const DualProblems& problems,
                                      std::span<const Index> chosen, const DualOptions& options,
                                      const ChunkRule& rule) {
    std::vector<Pool> pools;
    pools.reserve(chosen.size());
    for (const Index problem : chosen) pools.emplace_back(source.ranks, DualShard::of(source, problems, problem));

    while (true) {
        std::vector<Chunk> chunks;
        for (Pool& pool : pools) {
            for (Index number = 0, count = pool.deal(rule.size); number < count; ++number)
                chunks.push_back({&pool, number});
        }
        if (chunks.empty()) break;
        for (Index first = 0, step = source.ranks.size(); first < std::ssize(chunks); first += step)
            solve_wave(source, std::span(chunks).subspan(first, piece_at(first, step, std::ssize(chunks)).count),
                       options);
        for (Pool& pool : pools) pool.thin_out(rule.keep);
    }

    std::vector<DualStart> starts;
    for (Pool& pool : pools) {
        DualStart& start =
            starts.emplace_back(DualStart{std::vector<double>(pool.shard.layout.variables()), pool.steps});
        for (int v = 0; v < pool.shard.layout.variables(); ++v) start.coefficients[v] = pool.shard.coefficient(v);
    }
    return starts;
}

}  // namespace mercer
