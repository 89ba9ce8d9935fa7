#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "models/ranking/logistic_sums.hpp"
#include "models/ranking/preferences.hpp"

namespace mercer {

/// The loss of every preferred pair of some queries, and its derivatives, on the host and without visiting the pairs.
///
/// A query's rows are sorted by the cells of their scores, and cut in two at a grade. One sweep up and one down give
/// all the pairs across the cut, and each part is then cut in turn. That takes time n log(grades) and memory n, for any
/// spread of the scores, and gives the same bits on any number of threads.
class SweptPairs {
public:
    /// What the series and rounding may cost the mean loss of a pair, or its derivative.
    static constexpr double tolerance = 1e-13;

    /// `preferences` must outlive this. `poll` is called on the calling thread, and may throw to stop the work.
    SweptPairs(const Preferences& preferences, std::vector<Range> queries, int threads, std::function<void()> poll);

    /// Returns the loss, and sets its derivatives at the places of these queries. The scores must be finite.
    double evaluate(std::span<const double> scores, std::span<double> derivatives);

    struct Row {
        GriddedScore score;
        Index place;
        double derivative;
    };

private:
    /// Whole grades of one query, whose rows stand at those places of one of the two buffers, in order of cell.
    struct Part {
        Range places;
        int buffer = 0;
    };

    std::span<Row> rows_of(Part part) const;
    void sort_rows(Range query, std::span<const double> scores) const;
    /// Returns the loss of the part's pairs. Given `left`, it leaves out the parts that one thread should take whole,
    /// and lists them there.
    double add_pairs(Part part, std::span<double> derivatives, std::vector<Part>* left) const;

    const Preferences& preferences_;
    std::vector<Range> queries_;
    int threads_;
    std::function<void()> poll_;
    std::unique_ptr<Row[]> buffers_;
};

}  // namespace mercer
