#include "backends/cpu/svm/cached_values.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <set>

#include "backends/cpu/pairs/kernel_ops.hpp"
#include "backends/cpu/svm/smo_loops.hpp"
#include "core/parallel.hpp"

namespace mercer::cpu {
namespace {

/// What the batch asks of one segment.
struct Demand {
    Index uses = 0;
    std::set<int> partners;  ///< The segments whose rows may be asked for, itself included.
};

double sum_of_squares(const double* values, Index count) {
    return std::inner_product(values, values + count, values, 0.0);
}

}  // namespace

/// The cached rows of one problem against one of its segments.
class CachedValues::Side {
public:
    Side(const std::map<int, Segment>& segments, const DualLayout& layout, int side)
        : segment_(segments.at(layout.segments[side])),
          first_rows_(layout.rows[0]),
          shifts_{segment_.key_shifts.at(layout.segments[0]), segment_.key_shifts.at(layout.segments[1])} {}

    Index key(Index row) const { return row + shifts_[row >= first_rows_.first && row < first_rows_.end() ? 0 : 1]; }
    const void* values(Index row) const { return segment_.cache.find(key(row)); }

private:
    const Segment& segment_;
    Range first_rows_;
    std::array<Index, 2> shifts_;
};

CachedValues::CachedValues(const KernelSource& source, std::span<const DualLayout> layouts, int capacity, Index budget)
    : KernelValues(source),
      threads_(source.backend.threads()),
      one_thread_(source.backend.shared_among(threads_)),
      costs_(source.rows.costs()) {
    BatchShape shape{costs_, capacity, std::ssize(layouts)};
    std::map<int, Demand> demands;
    for (const DualLayout& layout : layouts) {
        shape.variables += layout.variables();
        for (const int segment : layout.segments) {
            demands[segment].uses += 1;
            demands[segment].partners.insert(layout.segments.begin(), layout.segments.end());
        }
    }
    for (const auto& [segment, demand] : demands) shape.rows += source.segments[segment].count;

    // Every problem gets room for the same number of working sets.
    const double sets = std::max((static_cast<double>(budget) - fixed_bytes(shape)) / bytes_per_set(shape), 1.0);
    for (const auto& [segment, demand] : demands) {
        std::map<int, Index> key_shifts;
        Index keys = 0;
        for (const int partner : demand.partners) {
            key_shifts[partner] = keys - source.segments[partner].first;
            keys += source.segments[partner].count;
        }
        const auto room = static_cast<Index>(std::min<double>(sets * capacity * demand.uses, keys));
        const Range segment_rows = source.segments[segment];
        segments_.emplace(
            segment, Segment{source.rows.choose(source.backend, {segment_rows.count}, segment_rows.first),
                             RowCache(keys, room, segment_rows.count * size_of(costs_.dtype)), std::move(key_shifts)});
    }
}

double CachedValues::fixed_bytes(const BatchShape& shape) {
    // Each row is packed in its segment, and at most once more while it is fetched. Each variable has two keys.
    return 2 * static_cast<double>(shape.rows * shape.costs.bytes_per_chosen_row + shape.variables * sizeof(Index));
}

double CachedValues::bytes_per_set(const BatchShape& shape) {
    constexpr Index bookkeeping = 64;
    return static_cast<double>(shape.capacity *
                               (shape.variables * size_of(shape.costs.dtype) + shape.problems * bookkeeping));
}

void CachedValues::fetch(const DualBatch& batch, const Index* lists, int DualStatus::* count) {
    struct Request {
        std::vector<Index> rows;
        std::vector<Index> keys;
    };
    std::map<int, Request> requests;
    for (const int problem : std::span(batch.listed, batch.listed_count)) {
        const DualLayout& layout = batch.layouts[problem];
        const std::span rows(lists + batch.list_offset(problem), batch.status[problem].*count);
        for (int side = 0; side < 2; ++side) {
            const Side cached(segments_, layout, side);
            Request& request = requests[layout.segments[side]];
            request.rows.insert(request.rows.end(), rows.begin(), rows.end());
            for (const Index row : rows) request.keys.push_back(cached.key(row));
        }
    }

    struct Fill {
        const ChosenRows& columns;
        std::vector<Index> rows;
        std::vector<void*> places;
    };
    std::vector<Fill> fills;
    double operations = 0;
    for (const auto& [id, request] : requests) {
        Segment& segment = segments_.at(id);
        Fill fill{*segment.points, {}, {}};
        for (const Index i : segment.cache.reserve(request.keys)) {
            fill.rows.push_back(request.rows[i]);
            fill.places.push_back(segment.cache.find(request.keys[i]));
        }
        operations += static_cast<double>(fill.rows.size() * segment.points->count) * operations_per_pair(costs_.dims);
        if (!fill.rows.empty()) fills.push_back(std::move(fill));
    }

    // Small fills take a thread each; large ones take all the threads in turn.
    const bool small = operations < 4e6 * static_cast<double>(fills.size());
    parallel_for(small ? threads_ : 1, std::ssize(fills), [&](Index i) {
        compute(small ? *one_thread_ : source().backend, fills[i].rows, fills[i].columns, fills[i].places);
        if (!small) source().poll();
    });
}

void CachedValues::compute(const Backend& backend, std::span<const Index> rows, const ChosenRows& columns,
                           std::span<void* const> places) const {
    const KernelRows& all = source().rows;
    if (const KernelPlan* plan = all.only_plan()) {
        const KernelRows::Choice chosen = all.choose(backend, {std::ssize(rows), rows.data()}, 0);
        CpuKernelOps(backend.threads()).scattered_block(*plan, chosen->packed.front(), columns.packed.front(), places);
        return;
    }
    const Index step = std::min(
        {rows_per_block(backend, columns.count, costs_.dims, costs_.arithmetic), std::ssize(rows), Index{256}});
    Matrix block(costs_.dtype, step, columns.count);
    for (Index first = 0; first < std::ssize(rows); first += step) {
        const Index count = piece_at(first, step, std::ssize(rows)).count;
        all.block(backend, *all.choose(backend, {count, &rows[first]}, 0), columns,
                  block.mutable_view().row_range(0, count));
        for (Index i = 0; i < count && columns.count > 0; ++i) {
            std::memcpy(places[first + i], block.view().row_range(i, 1).data(), columns.count * size_of(costs_.dtype));
        }
    }
}

template <class T>
void CachedValues::fill_block(const DualBatch& batch, int problem) const {
    const DualLayout& layout = batch.layouts[problem];
    const int size = batch.status[problem].set_size;
    const int* set = batch.set + batch.list_offset(problem);
    const Index* rows = batch.set_rows + batch.list_offset(problem);

    for (int side = 0; side < 2; ++side) {
        const Side cached(segments_, layout, side);
        std::vector<std::pair<int, int>> members;  // The place in the set, and in the segment.
        for (int b = 0; b < size; ++b) {
            const int place = set[b] - layout.first_variable(side);
            if (place >= 0 && place < layout.rows[side].count) members.emplace_back(b, place);
        }
        for (int a = 0; a < size; ++a) {
            const T* values = static_cast<const T*>(cached.values(rows[a]));
            T* out = batch.block<T>(problem) + Index{a} * batch.capacity;
            for (const auto& [b, place] : members) out[b] = values[place];
        }
    }
}

void CachedValues::fill_blocks(const DualBatch& batch) {
    fetch(batch, batch.set_rows, &DualStatus::set_size);
    parallel_for(threads_, batch.listed_count,
                 [&](Index i) { with_type(batch.dtype, [&]<class T>(T) { fill_block<T>(batch, batch.listed[i]); }); });
}

void CachedValues::update_gradient(const DualBatch& batch) {
    fetch(batch, batch.moved_rows, &DualStatus::moved);

    // A task is a run of one side's variables, whose gradient stays in cache while the rows stream past.
    constexpr Index run = 4096;
    struct Task {
        int problem;
        int side;
        Range columns;
    };
    std::vector<Task> tasks;
    for (const int problem : std::span(batch.listed, batch.listed_count)) {
        squared_moves_[batch.layouts[problem].segments] +=
            sum_of_squares(batch.gradient_weights + batch.list_offset(problem), batch.status[problem].moved);
        for (int side = 0; side < (batch.layouts[problem].has_twins() ? 1 : 2); ++side) {
            const Index count = batch.layouts[problem].rows[side].count;
            for (Index first = 0; first < count; first += run) {
                tasks.push_back({problem, side, piece_at(first, run, count)});
            }
        }
    }
    parallel_for(threads_, std::ssize(tasks), [&](Index i) {
        const auto [problem, side, columns] = tasks[i];
        const DualLayout& layout = batch.layouts[problem];
        const Side cached(segments_, layout, side);
        const Index list = batch.list_offset(problem);
        std::vector<const void*> rows(batch.status[problem].moved);
        for (std::size_t m = 0; m < rows.size(); ++m) rows[m] = cached.values(batch.moved_rows[list + m]);
        // If both sides are the same rows, the second finds them in the processor's cache.
        for (int twin = side; twin <= (layout.has_twins() ? 1 : side); ++twin) {
            add_weighted_rows(batch.dtype, rows, batch.gradient_weights + list, columns,
                              batch.gradient + layout.offset + layout.first_variable(twin));
        }
    });
}

bool CachedValues::are_worth_recomputing() const {
    return costs_.dims <= cheap_dims ||
           std::ranges::any_of(segments_, [](const auto& entry) { return entry.second.cache.is_crowded(); });
}

// The sums are float64, so either gradient errs by the rounding of the values times the norm of what weighs them: the
// moves for the running one, and the coefficients for a fresh one. The latter costs every row that has left the cache.
bool CachedValues::may_have_drifted(const DualBatch& batch, std::span<const DualLayout> layouts) const {
    return std::ranges::any_of(layouts, [&](const DualLayout& layout) {
        const auto moves = squared_moves_.find(layout.segments);
        return moves != squared_moves_.end() &&
               moves->second > 4 * sum_of_squares(batch.coefficients + layout.offset, layout.variables());
    });
}

}  // namespace mercer::cpu
