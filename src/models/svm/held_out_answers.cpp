#include "models/svm/held_out_answers.hpp"

#include <algorithm>

#include "ops/device/tasks.hpp"
#include "ops/pairs/block_ops.hpp"

namespace mercer {
namespace {

/// The coefficients that one fold keeps over all the factors.
Index kept_coefficients(const Formulation& formulation) {
    const Index classes = std::ssize(formulation.classes);
    return classes > 2 ? std::ssize(formulation.options.bound_factors) * (classes - 1) * std::ssize(formulation.order)
                       : 0;
}

}  // namespace

Index HeldOutAnswers::most_folds(const Backend& backend, const Formulation& formulation) {
    const Index bytes = (kept_coefficients(formulation) + std::ssize(formulation.order)) * Index{sizeof(double)};
    return std::clamp<Index>(backend.memory_budget() / 8 / bytes, 1, 16);
}

HeldOutAnswers::HeldOutAnswers(const Backend& backend, const Formulation& formulation, std::span<const Fold> folds)
    : backend_(backend), formulation_(formulation), classes_(std::ssize(formulation.classes)) {
    const Index rows = std::ssize(formulation.order);
    std::vector<Index> place(rows);
    for (Index i = 0; i < rows; ++i) place[formulation.order[i]] = i;
    std::vector<Index> slots(std::ssize(folds) * rows, -1);
    for (const Fold& fold : folds) {
        const Index first_slot = std::ssize(folds_) * rows;
        folds_.push_back({count(), std::ssize(fold.test_rows)});
        for (const Index row : fold.test_rows) {
            slots[first_slot + place[row]] = count();
            test_rows_.push_back(place[row]);
        }
    }
    const Index factors = std::ssize(formulation.options.bound_factors);
    slots_ = DeviceArray<Index>(backend, slots);
    results_ = DeviceArray<double>(backend, factors * count());
    results_.zero(backend);
    tables_ = DeviceArray<double>(backend, std::ssize(folds) * kept_coefficients(formulation));
    intercepts_.resize(factors * folds.size() * formulation.machines.size());
}

MutableMatrixView HeldOutAnswers::table(Index model) const {
    const Index rows = std::ssize(formulation_.order);
    return {tables_.data() + model * (classes_ - 1) * rows, classes_ - 1, rows, backend_.space()};
}

void HeldOutAnswers::record(const SolvedWave& wave) {
    const Index machines = std::ssize(formulation_.machines);
    std::vector<tasks::RecordHeldOut::Problem> problems;
    for (std::size_t i = 0; i < wave.problems.size(); ++i) {
        const Index fold = wave.problems[i] / machines;
        const Index model = wave.factor * std::ssize(folds_) + fold;
        const double intercept = wave.solutions[i].intercept();
        intercepts_[model * machines + wave.problems[i] % machines] = intercept;
        problems.push_back({slots_.data() + fold * std::ssize(formulation_.order), intercept, {}});
        if (machines == 1) continue;
        const auto [a, b] = wave.layouts[i].segments;
        problems.back().coefficients = {&table(model).at<double>(b - 1, 0), &table(model).at<double>(a, 0)};
    }
    const DeviceArray<tasks::RecordHeldOut::Problem> on_device(backend_, problems);
    backend_.run(tasks::RecordHeldOut{wave.batch, on_device.data(), results_.data() + wave.factor * count()});
}

std::vector<double> HeldOutAnswers::finish(const KernelRows& rows, const std::function<void()>& poll) const {
    std::vector<double> answers = results_.download(backend_);
    if (classes_ <= 2) return answers;

    const KernelRows::Choice all = rows.choose(backend_, {std::ssize(formulation_.order)}, 0);
    const Index step = std::min(rows_per_block(backend_, all->count, rows.costs().dims + classes_, DType::float64),
                                divide_up(backend_.memory_budget() / 64, classes_ * classes_));
    for (Index model = 0; model * std::ssize(formulation_.machines) < std::ssize(intercepts_); ++model) {
        const Range fold = folds_[model % std::ssize(folds_)];
        double* model_answers = &answers[model / std::ssize(folds_) * count()];
        std::vector<Index> slots;
        std::vector<Index> contested;
        for (Index slot = fold.first; slot < fold.end(); ++slot) {
            if (model_answers[slot] == tasks::RecordHeldOut::contested) {
                slots.push_back(slot);
                contested.push_back(test_rows_[slot]);
            }
            const auto& segments = formulation_.segments;
            model_answers[slot] = static_cast<double>(
                std::ranges::upper_bound(segments, test_rows_[slot], {}, &Range::end) - segments.begin());
        }
        for (Index first = 0; first < std::ssize(slots); first += step) {
            const auto piece = std::span(contested).subspan(first, piece_at(first, step, std::ssize(slots)).count);
            for (Index i = first; const double winner : vote(rows, *all, model, piece))
                model_answers[slots[i++]] = winner;
            poll();
        }
    }
    return answers;
}

std::vector<double> HeldOutAnswers::vote(const KernelRows& rows, const ChosenRows& all, Index model,
                                         std::span<const Index> contested) const {
    const DeviceArray<Index> list(backend_, contested);
    Matrix by_target = backend_.scratch_matrix(rows.costs().dtype, list.size(), all.count);
    rows.block(backend_, *rows.choose(backend_, {list.size(), list.data()}, 0), all, by_target.mutable_view());
    const Matrix values = backend_.resident(transposed(by_target.view()), by_target.dtype());

    Matrix sums = backend_.scratch_matrix(DType::float64, list.size(), classes_ * (classes_ - 1));
    backend_.fill(sums.mutable_view(), 0);
    for (Index c = 0; const Range segment : formulation_.segments) {
        backend_.blocks().add_weighted_rows(values.view().row_range(segment.first, segment.count),
                                            transposed(table(model)).row_range(segment.first, segment.count),
                                            sums.mutable_view().col_range(c++ * (classes_ - 1), classes_ - 1));
    }
    const std::size_t machines = formulation_.machines.size();
    const DeviceArray<double> intercepts(backend_, std::span(intercepts_).subspan(model * machines, machines));
    return winners(backend_,
                   {static_cast<const double*>(sums.view().data()), intercepts.data(), list.size(), classes_});
}

}  // namespace mercer
