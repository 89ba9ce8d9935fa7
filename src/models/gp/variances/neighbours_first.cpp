#include "models/gp/variances/neighbours_first.hpp"

#include <algorithm>
#include <cmath>

namespace mercer {
namespace {

class Attempts {
public:
    Attempts(const Vectors& vectors, LocalVariances& local, const SolvedVariances& solves,
             const ProgressCallback& progress)
        : vectors_(vectors), local_(local), solves_(solves), progress_(progress) {}

    std::vector<double> at(MatrixView rows, double tol) {
        constexpr Index trial_rows = 32;
        std::vector<double> variances(rows.rows());
        std::vector<Index> open = numbers_in({0, rows.rows()});
        for (Index k = first_k_; !open.empty() && pays(std::ssize(open), k); k *= 2) {
            const Index tried = std::min(trial_rows, std::ssize(open));
            least_excess_ = infinity;
            std::vector<Index> left = unproved(rows, std::span(open).first(tried), k, tol, variances);
            const std::span<const Index> rest = std::span(open).subspan(tried);
            const bool works = 2 * std::ssize(left) <= tried;
            if (!works && k == first_k_) first_k_ *= 2;
            std::ranges::copy(works ? unproved(rows, rest, k, tol, variances) : std::vector(rest.begin(), rest.end()),
                              std::back_inserter(left));
            open = std::move(left);
            // Twice the neighbours lower a bound a hundredfold at most.
            if (least_excess_ > std::pow(100, std::log2(LocalVariances::most_neighbours) - std::log2(k))) {
                first_k_ = 2 * LocalVariances::most_neighbours;
                break;
            }
        }
        needs_solves_ = !open.empty();
        if (open.empty()) return variances;
        const std::vector<double> solved = solves_.at(vectors_.rows_of(rows, open), tol);
        for (std::size_t i = 0; i < open.size(); ++i) variances[open[i]] = solved[i];
        return variances;
    }

    double cost(Index rows) const {
        return !needs_solves_ && pays(rows, first_k_) ? local_.cost_of_bounds(rows, first_k_) : solves_.cost(rows);
    }

private:
    bool pays(Index rows, Index k) const {
        return local_.has_room_for(k) && 8 * local_.cost_of_bounds(rows, k) < solves_.cost(rows);
    }

    /// Sets the variances at the places that k neighbours suffice for, and returns the others.
    std::vector<Index> unproved(MatrixView rows, std::span<const Index> places, Index k, double tol,
                                std::span<double> variances) {
        std::vector<Index> left;
        if (places.empty()) return left;
        const VarianceEstimates found = local_.bounded(vectors_.rows_of(rows, places), k, progress_);
        for (std::size_t i = 0; i < places.size(); ++i) {
            variances[places[i]] = found.values[i] + solves_.noise;
            least_excess_ = std::min(least_excess_, found.doubts[i] / (tol * variances[places[i]]));
            if (!(found.doubts[i] <= tol * (variances[places[i]] - found.doubts[i]))) left.push_back(places[i]);
        }
        return left;
    }

    const Vectors& vectors_;
    LocalVariances& local_;
    const SolvedVariances& solves_;
    const ProgressCallback& progress_;
    Index first_k_ = 256;       ///< Fewer have failed most rows.
    double least_excess_ = 0;   ///< Of a bound over what is allowed, with the present neighbours.
    bool needs_solves_ = true;  ///< Whether the last call did.
};

}  // namespace

SolvedVariances neighbours_first(const Vectors& vectors, LocalVariances& local, const SolvedVariances& solves,
                                 const ProgressCallback& progress) {
    const auto attempts = std::make_shared<Attempts>(vectors, local, solves, progress);
    return {.at = [attempts](MatrixView rows, double tol) { return attempts->at(rows, tol); },
            .cost = [attempts](Index rows) { return attempts->cost(rows); },
            .noise = solves.noise};
}

}  // namespace mercer
