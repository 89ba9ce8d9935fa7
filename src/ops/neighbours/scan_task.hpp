#pragma once

#include "ops/neighbours/list_tasks.hpp"

namespace mercer::tasks {

/// Finds each target's neighbours among all the sources of its problem in a batch. The points are contiguous float64.
/// `rules` has no entries.
///
/// A pass over the sources finds the next `per_pass` neighbours, in a sorted list that a GPU keeps in registers. Of
/// each 32 sources it first marks those that may join, so that the lanes of a warp insert theirs together.
struct ScanBatch {
    static constexpr int per_pass = 16;
    static constexpr int few_dims = 4;
    static constexpr bool is_long = true;

    Index problems;
    MatrixView targets;
    MatrixView sources;
    NeighbourLists rules;
    NeighbourResults results;

    MERCER_PORTABLE Shape shape() const {
        return {targets.rows(), 1, sources.rows() / problems * sources.cols() * divide_up(rules.k, per_pass)};
    }

    MERCER_PORTABLE void operator()(Index j, Index /*col*/) const {
        const Index dims = targets.cols();
        const double* target = elements<double>(targets) + j * dims;
        const double* points = elements<double>(sources) + j / (targets.rows() / problems) * source_count() * dims;
        if (dims > few_dims) {
            return scan(j,
                        [&](int i) { return squared_distance(target, points + i * dims, dims, rules.stretch, 0, 1); });
        }
        const auto width = static_cast<int>(dims);
        double held[few_dims] = {};
        MERCER_UNROLL
        for (int k = 0; k < few_dims; ++k) held[k] = k < width ? target[k] : 0;
        scan(j, [&](int i) {
            double square = 0;
            MERCER_UNROLL
            for (int k = 0; k < few_dims; ++k) {
                if (k == width) break;
                const double gap = (held[k] - points[i * width + k]) * rules.stretch;
                square += gap * gap;
            }
            return square;
        });
    }

private:
    /// The farthest first. An index of -1 is no source.
    struct List {
        double squares[per_pass];
        int indices[per_pass];
        int size;

        MERCER_PORTABLE bool has_room_for(double square) const { return square < squares[0] || indices[0] < 0; }

        /// The sources come in order, so one that ties stays behind those that came before.
        MERCER_PORTABLE void replace_farthest(double square, int index) {
            bool is_placed = false;
            MERCER_UNROLL
            for (int s = 0; s < per_pass; ++s) {
                const int next = s + 1 < per_pass ? s + 1 : s;
                const bool passes = s + 1 < size && (square < squares[next] || indices[next] < 0);
                squares[s] = passes ? squares[next] : is_placed ? squares[s] : square;
                indices[s] = passes ? indices[next] : is_placed ? indices[s] : index;
                is_placed = !passes;
                if (s + 1 == size) break;
            }
        }
    };

    MERCER_PORTABLE int source_count() const { return static_cast<int>(sources.rows() / problems); }

    template <class Square>
    MERCER_PORTABLE void scan(Index j, const Square& square_to) const {
        const Index row = j % (targets.rows() / problems);
        const int count = source_count();
        Neighbour last{-1, -1};
        for (Index done = 0; done < rules.k; done += per_pass) {
            List list{.squares = {}, .indices = {}, .size = static_cast<int>(piece_at(done, per_pass, rules.k).count)};
            for (double& square : list.squares) square = infinity;
            for (int& index : list.indices) index = -1;
            for (int first = 0; first < count; first += 32) {
                std::uint32_t marks = 0;
                const int end = count - first < 32 ? count - first : 32;
                for (int b = 0; b < end; ++b) marks |= (square_to(first + b) <= list.squares[0] ? 1U : 0U) << b;
                for (; marks != 0; marks &= marks - 1) {
                    const int i = first + lowest_bit(marks);
                    const double square = square_to(i);
                    if (list.has_room_for(square) && last.precedes({square, i}) && rules.admits(row, i))
                        list.replace_farthest(square, i);
                }
            }
            MERCER_UNROLL
            for (int s = per_pass - 1; s >= 0; --s) {
                if (s >= list.size) continue;
                last = list.indices[s] < 0 ? Neighbour() : Neighbour{list.squares[s], list.indices[s]};
                results.write(j, done + list.size - 1 - s, last, rules.stretch);
            }
        }
    }
};

}  // namespace mercer::tasks
