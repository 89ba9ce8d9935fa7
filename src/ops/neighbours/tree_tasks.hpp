#pragma once

#include "math/hilbert_curve.hpp"
#include "ops/neighbours/list_tasks.hpp"

namespace mercer {

/// A complete binary tree of bounding boxes over sorted points, on a device. Node 1 is the root, node n has the
/// children 2n and 2n + 1, and node `leaves` + l holds the points from l × `leaf_size` on.
struct BoxTree {
    static constexpr int most_dims = 6;
    static constexpr Index leaf_size = 16;

    const double* points = nullptr;
    const Index* order = nullptr;  ///< Point i is the source `first_source` + order[i].
    Index first_source = 0;
    Index count = 0;
    int dims = 0;
    Index leaves = 1;               ///< A power of two. The last may be empty.
    double* boxes = nullptr;        ///< For each node, the least and the greatest value of each coordinate in turn.
    Index* lowest_rows = nullptr;   ///< For each node, its first source.
    HilbertCurve curve = {};        ///< Along which the points are sorted.
    std::uint64_t* keys = nullptr;  ///< For each leaf, where it begins on the curve.

    /// The last leaf that begins before this key, or the first.
    MERCER_PORTABLE Index leaf_at(std::uint64_t key) const {
        Index leaf = 0;
        for (Index step = leaves / 2; step > 0; step /= 2) leaf += keys[leaf + step] < key ? step : 0;
        return leaves + leaf;
    }

    MERCER_PORTABLE Range points_of(Index leaf) const {
        return piece_at((leaf - leaves) * leaf_size, leaf_size, count);
    }
};

namespace tasks {

/// Bounds the nodes first, ..., 2 first - 1, which are one level: leaves by their points, and others by their children.
struct BoundLevel {
    BoxTree tree;
    Index first;

    MERCER_PORTABLE Shape shape() const { return {first, tree.dims, BoxTree::leaf_size}; }
    MERCER_PORTABLE void operator()(Index place, Index k) const {
        const Index node = first + place;
        double low = infinity;
        double high = -infinity;
        Index lowest_row = Neighbour().index;
        const auto include = [&](double from, double to, Index row) {
            low = from < low ? from : low;
            high = to > high ? to : high;
            lowest_row = row < lowest_row ? row : lowest_row;
        };
        if (node >= tree.leaves) {
            const Range points = tree.points_of(node);
            if (k == 0) {
                const MatrixView all(tree.points, tree.count, tree.dims);
                tree.keys[place] = points.count > 0 ? tree.curve.key(all, points.first) : UINT64_MAX;
            }
            for (Index i = points.first; i < points.end(); ++i) {
                const double value = tree.points[i * tree.dims + k];
                include(value, value, tree.first_source + tree.order[i]);
            }
        } else {
            for (Index child = 2 * node; child <= 2 * node + 1; ++child) {
                const double* box = tree.boxes + 2 * (child * tree.dims + k);
                include(box[0], box[1], tree.lowest_rows[child]);
            }
        }
        tree.boxes[2 * (node * tree.dims + k)] = low;
        tree.boxes[2 * (node * tree.dims + k) + 1] = high;
        if (k == 0) tree.lowest_rows[node] = lowest_row;
    }
};

/// Offers each target the points of every leaf that could improve its list. It starts at its own place on the curve,
/// and goes up, and down each sibling by the nearer child first (Friedman, Bentley and Finkel).
/// Row i of `targets`, which is contiguous float64, has the list order[i].
struct SearchTree {
    BoxTree tree;
    MatrixView targets;
    const Index* order;
    NeighbourLists lists;

    MERCER_PORTABLE Shape shape() const { return {targets.rows(), 1, 64 * (BoxTree::leaf_size + lists.k)}; }

    MERCER_PORTABLE void operator()(Index i, Index /*col*/) const {
        Target target{.row = lists.first_target + order[i]};
        MERCER_UNROLL
        for (int k = 0; k < BoxTree::most_dims; ++k) target.point[k] = k < tree.dims ? targets.at<double>(i, k) : 0;
        const NeighbourHeap heap = lists.of(order[i]);
        Neighbour farthest = heap.farthest();

        // In place of a stack, bit b of `waiting` says that the sibling of the node's b-th ancestor is still to come.
        Index node = tree.leaf_at(tree.curve.key(targets, i));
        auto waiting = static_cast<std::uint64_t>(tree.leaves - 1);
        for (bool is_promising = true;;) {
            while (is_promising && node < tree.leaves) {
                const Neighbour left = best_case(target, 2 * node);
                const Neighbour right = best_case(target, 2 * node + 1);
                const bool goes_right = right.precedes(left);
                node = 2 * node + (goes_right ? 1 : 0);
                waiting = waiting << 1 | ((goes_right ? left : right).precedes(farthest) ? 1 : 0);
                is_promising = (goes_right ? right : left).precedes(farthest);
            }
            if (is_promising) scan(target, tree.points_of(node), heap, farthest);
            if (waiting == 0) return;
            for (; (waiting & 1) == 0; waiting >>= 1) node >>= 1;
            node ^= 1;
            waiting ^= 1;
            is_promising = best_case(target, node).precedes(farthest);
        }
    }

    struct Target {
        double point[BoxTree::most_dims] = {};
        Index row = 0;
    };

    /// No point of the node precedes this. Its index ends the search among many equal points.
    MERCER_PORTABLE Neighbour best_case(const Target& target, Index node) const {
        const Index lowest_row = tree.lowest_rows[node];
        if (lists.skips_later_rows && lowest_row >= target.row) return {};
        const double* box = tree.boxes + 2 * node * tree.dims;
        double square = 0;
        MERCER_UNROLL
        for (int k = 0; k < BoxTree::most_dims; ++k) {
            if (k >= tree.dims) break;
            const double below = box[2 * k] - target.point[k];
            const double above = target.point[k] - box[2 * k + 1];
            const double outside = below > above ? below : above;
            const double gap = (outside > 0 ? outside : 0) * lists.stretch;
            square += gap * gap;
        }
        return {square, lowest_row};
    }

    MERCER_PORTABLE void scan(const Target& target, Range points, const NeighbourHeap& heap,
                              Neighbour& farthest) const {
        for (Index i = points.first; i < points.end(); ++i) {
            double square = 0;
            MERCER_UNROLL
            for (int k = 0; k < BoxTree::most_dims; ++k) {
                if (k >= tree.dims) break;
                const double gap = (tree.points[i * tree.dims + k] - target.point[k]) * lists.stretch;
                square += gap * gap;
            }
            if (square > farthest.square) continue;
            const Neighbour source{square, tree.first_source + tree.order[i]};
            if (!source.precedes(farthest) || !lists.admits(target.row, source.index)) continue;
            heap.replace_farthest(source);
            farthest = heap.farthest();
        }
    }
};

}  // namespace tasks
}  // namespace mercer
