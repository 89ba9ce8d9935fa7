#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <utility>

#include "core/numeric.hpp"

namespace mercer {

/// Keeps what was made for each piece of one way of cutting some rows. Safe to share between threads.
template <class T>
class RangeCache {
public:
    template <class Make>
    std::shared_ptr<const T> get(Range rows, const Make& make) {
        const std::scoped_lock lock(mutex_);
        const std::pair key(rows.first, rows.count);
        if (const auto found = kept_.find(key); found != kept_.end()) return found->second;
        if (rows.first == 0) kept_.clear();  // The rows are being cut another way.
        std::shared_ptr<const T> made = make();
        return kept_[key] = std::move(made);
    }

private:
    std::mutex mutex_;
    std::map<std::pair<Index, Index>, std::shared_ptr<const T>> kept_;
};

}  // namespace mercer
