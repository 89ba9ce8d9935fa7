#pragma once

#include <functional>

#include "ops/pairs/pair_operator.hpp"

// What keeps the solvers' long dense products stoppable.

namespace mercer {

/// For work that reports no progress of its own, but must be stoppable.
inline ProgressCallback staying_at(const ProgressCallback& progress, double fraction) {
    return [&progress, fraction](double) { progress(fraction); };
}

/// Runs `work` on `step` rows at a time, with a callback for the progress within them.
inline void in_pieces(Index rows, Index step, const ProgressCallback& progress,
                      const std::function<void(Range, const ProgressCallback&)>& work) {
    for (Index first = 0; first < rows; first += step) {
        const Range piece = piece_at(first, step, rows);
        work(piece, [&](double fraction) {
            progress((static_cast<double>(first) + fraction * static_cast<double>(piece.count)) /
                     static_cast<double>(rows));
        });
    }
}

/// What one row of a product costs, in multiply-adds. Reading a value from memory counts for a few.
constexpr double operations_per_row(Index depth, Index columns) { return static_cast<double>(depth * (columns + 16)); }

/// Runs `work` on pieces of `rows` that take a slice of time each, at `operations` a row, and reports after each.
inline void in_slices(const Backend& backend, Range rows, double operations, const ProgressCallback& progress,
                      const std::function<void(Range)>& work) {
    constexpr Index fewest_rows = 256;
    const auto by_time = static_cast<Index>(backend.operations_per_slice() / (operations + 1));
    const Index step = round_up(by_time + 1, fewest_rows);
    for (Index first = rows.first; first < rows.end(); first += step) {
        const Range piece = piece_at(first, step, rows.end());
        work(piece);
        if (piece.end() < rows.end()) backend.finish();  // Work that is queued far ahead could not be stopped.
        progress(static_cast<double>(piece.end() - rows.first) / static_cast<double>(rows.count));
    }
}

}  // namespace mercer
