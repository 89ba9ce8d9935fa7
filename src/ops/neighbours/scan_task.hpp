#pragma once

#include "math/few_dims.hpp"
#include "ops/neighbours/list_tasks.hpp"

namespace mercer::tasks {

/// Finds each target's neighbours among all the sources of its problem in a batch. The points are contiguous float64.
/// `rules` has no entries.
///
/// A pass over the sources finds the next `per_pass` neighbours, in a sorted list that a GPU keeps in registers. Of
/// each 32 sources it first marks those that may join, so that the lanes of a warp insert theirs together.
struct ScanBatch {
    static constexpr int per_pass = 16;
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
            return scan(j, [&](int first, int b) {
                return squared_distance(target, points + (first + b) * dims, dims, rules.stretch, 0, 1);
            });
        }
        with_few_dims(dims, [&]<int Dims>(std::integral_constant<int, Dims>) {
            double held[Dims];
            for (int k = 0; k < Dims; ++k) held[k] = target[k];
            scan(j, [&](int first, int b) {
                const double* source = points + Index{first} * Dims;
                double square = 0;
                for (int k = 0; k < Dims; ++k) {
                    const double gap = (held[k] - source[b * Dims + k]) * rules.stretch;
                    square += gap * gap;
                }
                return square;
            });
        });
    }

private:
    /// The farthest first. A key is the bits of a square, which are in the same order.
    struct List {
        static constexpr std::int64_t empty = INT64_MAX;
        static constexpr std::int64_t unused = -1;

        std::int64_t keys[per_pass] = {};
        int indices[per_pass] = {};

        MERCER_PORTABLE explicit List(Index size) {
            MERCER_UNROLL
            for (int s = 0; s < per_pass; ++s) keys[s] = s < size ? empty : unused;
        }

        /// The sources come in order, so one that ties stays behind those that came before.
        MERCER_PORTABLE void offer(std::int64_t key, int index) {
            bool reaches = key < keys[0];
            MERCER_UNROLL
            for (int s = 0; s < per_pass; ++s) {
                const int next = s + 1 < per_pass ? s + 1 : s;
                const bool passes = next > s && key < keys[next];
                keys[s] = passes ? keys[next] : reaches ? key : keys[s];
                indices[s] = passes ? indices[next] : reaches ? index : indices[s];
                reaches = passes;
            }
        }
    };

    MERCER_PORTABLE int source_count() const { return static_cast<int>(sources.rows() / problems); }

    /// square_to(first, b) is for the source first + b.
    template <class Square>
    MERCER_PORTABLE void scan(Index j, const Square& square_to) const {
        const Index row = j % (targets.rows() / problems);
        const int count = source_count();
        Neighbour last{-1, -1};
        for (Index done = 0; done < rules.k; done += per_pass) {
            const Index size = piece_at(done, per_pass, rules.k).count;
            List list(size);
            for (int first = 0; first < count; first += 32) {
                const int left = count - first;
                std::uint32_t marks = left < 32 ? (1U << left) - 1 : ~0U;
                for (int group = 0; group < 32 && group + 8 <= left; group += 8) {
                    std::uint32_t too_far = 0;
                    MERCER_UNROLL
                    for (int b = 0; b < 8; ++b)
                        too_far |= (std::bit_cast<std::int64_t>(square_to(first + group, b)) < list.keys[0] ? 0U : 1U)
                                   << b;
                    marks &= ~(too_far << group);
                }
                for (; marks != 0; marks &= marks - 1) {
                    const int i = first + lowest_bit(marks);
                    const double square = square_to(i, 0);
                    const bool counts = last.precedes({square, i}) && rules.admits(row, i);
                    list.offer(counts ? std::bit_cast<std::int64_t>(square) : List::empty, i);
                }
            }
            MERCER_UNROLL
            for (int s = per_pass - 1; s >= 0; --s) {
                if (s >= size) continue;
                last = list.keys[s] == List::empty ? Neighbour()
                                                   : Neighbour{std::bit_cast<double>(list.keys[s]), list.indices[s]};
                results.write(j, done + size - 1 - s, last, rules.stretch);
            }
        }
    }
};

}  // namespace mercer::tasks
