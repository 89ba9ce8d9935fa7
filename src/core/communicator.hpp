#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "core/numeric.hpp"

namespace mercer {

class Transport;

/// A second base of the errors that every rank throws together.
struct SharedFailure {};

/// Exchanges among the ranks that share the rows of a job. Every rank makes the same calls in the same order, and all
/// get the same result. One process is the case of one rank.
///
/// An exchange opens with a short notice from each rank, of what it sends. A rank that has failed sends its error in
/// that place, so the others throw it too and nobody waits for ever.
class Communicator {
public:
    /// For a process that holds every row.
    Communicator() = default;
    explicit Communicator(std::shared_ptr<const Transport> transport);

    /// A copy that throws one rank's `AllocationFailure` on all of them, so that all try again. Any other communicator
    /// throws a plain `OutOfMemory`, since the rank that failed may not be in a call that it could repeat.
    Communicator for_retries() const;

    int rank() const { return rank_; }
    int size() const { return size_; }
    bool is_alone() const { return size_ == 1; }
    /// This rank's run of `count` things, in equal shares.
    Range share_of(Index count) const { return mercer::share_of(count, size_, rank_); }

    // In place.
    void sum(std::span<double> values) const;
    void max(std::span<double> values) const;

    double sum_of(double local) const;
    double max_of(double local) const;
    double min_of(double local) const { return -max_of(-local); }
    Index total(Index local) const;
    bool any(bool local) const { return total(local ? 1 : 0) > 0; }
    bool all(bool local) const { return !any(!local); }
    /// Where this rank's things lie among those of all, in the order of the ranks.
    Range place_of(Index local) const;

    /// The values of one rank after another. Each may give any number.
    template <class T>
    std::vector<T> gather(std::span<const T> local) const {
        static_assert(std::is_trivially_copyable_v<T>);
        std::vector<T> values;
        gather_into(std::as_bytes(local), [&](Index bytes) -> void* {
            values.resize(bytes / sizeof(T));
            return values.data();
        });
        return values;
    }
    template <class T>
    std::vector<T> gather(const std::vector<T>& local) const {
        return gather(std::span(local));
    }
    /// One value from each rank.
    template <class T>
    std::vector<T> each(const T& local) const {
        return gather(std::span(&local, 1));
    }
    std::vector<std::string> each_text(std::string_view local) const;
    /// Gathers into the memory that `place` gives for the total size, and returns the size from each rank.
    std::vector<Index> gather_into(std::span<const std::byte> local, const std::function<void*(Index)>& place) const;

    /// Throws `InvalidArgument` unless every rank gives the same. `what` is such as "the number of features".
    void require_same(std::string_view what, std::string_view local) const;
    /// For a model that cannot be sharded. Throws `InvalidArgument` if there are several ranks.
    void require_alone(std::string_view model) const;

    /// Returns `work()`. If it throws on any rank, it throws on all, with the first such rank's error. Whatever makes
    /// exchanges runs inside this. Calls may nest.
    template <class Work>
    auto together(const Work& work) const {
        if (is_alone()) return work();
        try {
            if constexpr (std::is_void_v<decltype(work())>) {
                work();
                finish();
            } else {
                auto result = work();
                finish();
                return result;
            }
        } catch (const SharedFailure&) {
            throw;
        } catch (const std::exception& error) {
            share_failure(error);
        }
    }
    /// The two ends of `together`, for a caller that cannot pass a function.
    void finish() const;
    [[noreturn]] void share_failure(const std::exception& error) const;

private:
    struct Notice;

    std::vector<Notice> post(const Notice& local) const;
    std::vector<Index> announce(const Notice& local) const;
    [[noreturn]] void throw_first_failure(std::span<const Notice> notices, std::string_view local_message) const;
    void transfer(std::span<const std::byte> local, std::span<const Index> sizes, void* all) const;

    std::shared_ptr<const Transport> transport_;
    int rank_ = 0;
    int size_ = 1;
    bool retries_ = false;
};

}  // namespace mercer
