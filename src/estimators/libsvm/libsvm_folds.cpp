#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>

#include "estimators/libsvm/libsvm_training.hpp"

namespace mercer::io {
namespace {

/// The numbers of glibc's rand() when nothing has seeded it: r[i] = r[i - 31] + r[i - 3], halved.
class UnseededRand {
public:
    UnseededRand() {
        std::uint64_t value = 1;
        for (std::uint32_t& word : state_) {
            word = static_cast<std::uint32_t>(value);
            value = value * 16807 % 2147483647;
        }
        for (std::size_t i = 0; i < 10 * state_.size(); ++i) next();
    }

    Index next() {
        std::uint32_t& word = state_[(step_ + 3) % state_.size()];
        word += state_[step_++ % state_.size()];
        return word / 2;
    }

private:
    std::array<std::uint32_t, 31> state_{};
    std::size_t step_ = 0;
};

}  // namespace

std::vector<Fold> libsvm_folds(const LibsvmRows& rows, LibsvmType type, Index count) {
    if (!rows.qid.empty()) return make_group_folds(rows.qid, static_cast<int>(count), 0);  // LIBSVM reads no queries.

    // Each group is shuffled and cut into even runs. The groups are the classes, unless one row is left out at a time.
    std::vector<Label> group_of(rows.count());
    if (is_classifier(type) && count < rows.count()) group_of = libsvm_classes(rows).of_row;
    std::vector<std::vector<Index>> groups(std::ranges::max(group_of) + 1);
    for (Index row = 0; row < rows.count(); ++row) groups[group_of[row]].push_back(row);

    UnseededRand random;
    std::vector<Index> fold_of(rows.count());
    for (std::vector<Index>& group : groups) {
        const Index size = std::ssize(group);
        for (Index i = 0; i < size; ++i) std::swap(group[i], group[i + random.next() % (size - i)]);
        for (Index fold = 0; fold < count; ++fold) {
            for (Index i = fold * size / count; i < (fold + 1) * size / count; ++i) fold_of[group[i]] = fold;
        }
    }
    std::vector<Fold> folds(count);
    for (Index fold = 0; fold < count; ++fold) {
        for (Index row = 0; row < rows.count(); ++row) {
            (fold_of[row] == fold ? folds[fold].test_rows : folds[fold].training_rows).push_back(row);
        }
    }
    std::erase_if(folds, [](const Fold& fold) { return fold.test_rows.empty(); });
    return folds;
}

}  // namespace mercer::io
