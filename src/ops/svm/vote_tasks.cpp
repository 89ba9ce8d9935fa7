#include "ops/svm/vote_tasks.hpp"

#include "ops/device/tasks.hpp"

namespace mercer {

std::vector<double> winners(const Backend& backend, const PairSums& sums) {
    const DeviceArray<int> votes(backend, sums.rows * sums.classes);
    const DeviceArray<double> places(backend, sums.rows);
    backend.run(tasks::CountVotes{sums, votes.data()});
    backend.run(tasks::Elect{votes.data(), sums.rows, sums.classes, places.data()});
    return places.download(backend);
}

}  // namespace mercer
