#include "solvers/smo/dual_state.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "core/checks.hpp"

namespace mercer {

template <class T>
T* DualState::allocate(Index count) {
    return static_cast<T*>(memory_.emplace_back(backend_.allocate(count * sizeof(T))).get());
}

DualState::DualState(const Backend& backend, const Communicator& communicator, std::vector<DualLayout> layouts,
                     MatrixView terms, int capacity, int groups, DType dtype)
    : backend_(backend), communicator_(communicator), layouts_(std::move(layouts)), status_(layouts_.size()) {
    const Index count = std::ssize(layouts_);
    auto* device_terms = allocate<double>(3 * variables());
    backend.copy({static_cast<const double*>(terms.data()), 3 * variables(), 1},
                 {device_terms, 3 * variables(), 1, backend.space()});
    auto* device_layouts = allocate<DualLayout>(count);
    backend.upload(layouts_.data(), device_layouts, count * sizeof(DualLayout));
    device_listed_ = allocate<int>(count);

    const Index places = count * capacity;
    const Index block_bytes = places * capacity * size_of(dtype);
    batch_ = {
        .dtype = dtype,
        .capacity = capacity,
        .most_variables = std::ranges::max(layouts_, {}, &DualLayout::variables).variables(),
        .groups = groups,
        .pace = smo::Pace::of(count, capacity),
        .listed = device_listed_,
        .layouts = device_layouts,
        .status = allocate<DualStatus>(count),
        .bounds = device_terms,
        .linear = device_terms + variables(),
        .coefficients = device_terms + 2 * variables(),
        .gradient = allocate<double>(variables()),
        .scratch = allocate<int>(variables()),
        .set = allocate<int>(places),
        .set_rows = allocate<Index>(places),
        .moved_rows = allocate<Index>(places),
        .gradient_weights = allocate<double>(places),
        .blocks = allocate<std::byte>(block_bytes),
    };
    backend.zero(batch_.set_rows, places * sizeof(Index));
    backend.zero(batch_.blocks, block_bytes);
    change_status([](int, DualStatus&) {});
    reset_gradient();
}

double DualState::bytes_needed(const BatchShape& shape) {
    constexpr double per_variable = 4 * sizeof(double) + sizeof(int);
    constexpr double per_place = sizeof(int) + 2 * sizeof(Index) + sizeof(double);
    const auto capacity = static_cast<double>(shape.capacity);
    // A wide set's values are also copied in float32.
    const auto per_value =
        static_cast<double>(size_of(shape.costs.dtype) + (capacity > DualBatch::smo_capacity ? 4 : 0));
    const double per_problem =
        capacity * (per_place + capacity * per_value) + sizeof(DualLayout) + sizeof(DualStatus) + sizeof(DualSums);
    return static_cast<double>(shape.variables) * per_variable + static_cast<double>(shape.problems) * per_problem;
}

std::vector<DualLayout> DualState::end_to_end(std::span<const DualLayout> layouts) {
    std::vector<DualLayout> placed(layouts.begin(), layouts.end());
    for (std::size_t i = 1; i < placed.size(); ++i) placed[i].offset = placed[i - 1].offset + placed[i - 1].variables();
    return placed;
}

void DualState::change_status(const std::function<void(int, DualStatus&)>& change) {
    for (int i = 0; i < std::ssize(status_); ++i) change(i, status_[i]);
    backend_.upload(status_.data(), batch_.status, std::ssize(status_) * sizeof(DualStatus));
}

void DualState::read_status() {
    backend_.download(batch_.status, status_.data(), std::ssize(status_) * sizeof(DualStatus));
    std::vector<double> extremes;
    for (const DualStatus& status : status_) {
        require(!std::isnan(status.violation()), "the gradient overflowed; scale the features, or lower C");
        for (const smo::Extremes& group : status.extremes)
            extremes.insert(extremes.end(), {group.highest, -group.lowest});
    }
    communicator_.max(extremes);
    for (std::size_t i = 0; i < 2 * status_.size(); ++i) {
        status_[i / 2].extremes[i % 2] = {extremes[2 * i], -extremes[2 * i + 1]};
    }
}

void DualState::list(std::vector<int> problems) {
    if (problems == listed_) return;
    listed_ = std::move(problems);
    batch_.listed_count = static_cast<int>(listed_.size());
    backend_.upload(listed_.data(), device_listed_, std::ssize(listed_) * sizeof(int));
}

void DualState::list_all() {
    std::vector<int> all(status_.size());
    std::iota(all.begin(), all.end(), 0);
    list(std::move(all));
}

bool DualState::list_working() {
    std::vector<int> working;
    for (int i = 0; i < std::ssize(status_); ++i) {
        if (status_[i].is_working()) working.push_back(i);
    }
    const bool any = !working.empty();
    if (any) list(std::move(working));
    return any;
}

void DualState::reset_gradient() {
    list_all();
    backend_.copy({batch_.linear, variables(), 1, backend_.space()}, column(batch_.gradient));
}

std::vector<DualSums> DualState::add_up() {
    using Values = std::array<double, DualSums::size>;
    list_all();
    const DeviceArray<DualSums> on_device(backend_, std::ssize(status_));
    backend_.smo().add_up(batch_, on_device.data());
    std::vector<double> values(status_.size() * DualSums::size);
    backend_.download(on_device.data(), values.data(), on_device.size() * sizeof(DualSums));
    communicator_.sum(values);

    std::vector<DualSums> sums;
    for (auto first = values.begin(); first != values.end(); first += DualSums::size) {
        Values one{};
        std::copy_n(first, one.size(), one.begin());
        sums.push_back(std::bit_cast<DualSums>(one));
    }
    return sums;
}

}  // namespace mercer
