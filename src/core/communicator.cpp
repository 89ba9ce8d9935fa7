#include "core/communicator.hpp"

#include <algorithm>
#include <climits>
#include <new>
#include <numeric>

#include "core/checks.hpp"
#include "core/memory_budget.hpp"
#include "mercer/context.hpp"

namespace mercer {
namespace {

/// MPI counts in `int`.
constexpr Index most_bytes_at_once = INT_MAX;

/// What a rank is about to do, or how it failed.
enum class Purpose : std::uint8_t {
    sum,
    gather,
    finish,
    error,
    invalid_argument,
    file_error,
    format_error,
    device_error,
    out_of_memory,
    allocation_failure,
    cancelled
};

template <class Base>
struct Shared final : Base, SharedFailure {
    using Base::Base;
};

template <class Kind>
bool is(const std::exception& error) {
    return dynamic_cast<const Kind*>(&error) != nullptr;
}

Purpose kind_of(const std::exception& error, bool retries) {
    if (retries && is<AllocationFailure>(error)) return Purpose::allocation_failure;
    if (is<InvalidArgument>(error)) return Purpose::invalid_argument;
    if (is<FileError>(error)) return Purpose::file_error;
    if (is<FormatError>(error)) return Purpose::format_error;
    if (is<DeviceError>(error)) return Purpose::device_error;
    if (is<OutOfMemory>(error) || is<std::bad_alloc>(error)) return Purpose::out_of_memory;
    return is<Cancelled>(error) ? Purpose::cancelled : Purpose::error;
}

[[noreturn]] void throw_shared(Purpose kind, const std::string& message) {
    if (kind == Purpose::invalid_argument) throw Shared<InvalidArgument>(message);
    if (kind == Purpose::file_error) throw Shared<FileError>(message);
    if (kind == Purpose::format_error) throw Shared<FormatError>(message);
    if (kind == Purpose::device_error) throw Shared<DeviceError>(message);
    if (kind == Purpose::out_of_memory) throw Shared<OutOfMemory>(message);
    if (kind == Purpose::allocation_failure) throw Shared<AllocationFailure>(message);
    if (kind == Purpose::cancelled) throw Shared<Cancelled>();
    throw Shared<Error>(message);
}

Index sum_of_sizes(std::span<const Index> sizes) { return std::reduce(sizes.begin(), sizes.end()); }

std::vector<std::string> split(std::string_view all, std::span<const Index> sizes) {
    std::vector<std::string> texts;
    for (const Index size : sizes) {
        texts.emplace_back(all.substr(0, size));
        all.remove_prefix(size);
    }
    return texts;
}

}  // namespace

struct Communicator::Notice {
    Index bytes : 56;
    Purpose purpose : 8;

    bool is_failure() const { return purpose >= Purpose::error; }
};

Communicator::Communicator(std::shared_ptr<const Transport> transport) : transport_(std::move(transport)) {
    if (!transport_) return;
    rank_ = transport_->rank();
    size_ = transport_->size();
    require(rank_ >= 0 && rank_ < size_, "the transport gives rank {} of {}", rank_, size_);
}

Communicator Communicator::for_retries() const {
    Communicator copy = *this;
    copy.retries_ = true;
    return copy;
}

std::vector<Communicator::Notice> Communicator::post(const Notice& local) const {
    std::vector<Notice> notices(size_);
    transfer(std::as_bytes(std::span(&local, 1)), std::vector<Index>(size_, sizeof local), notices.data());
    return notices;
}

std::vector<Index> Communicator::announce(const Notice& local) const {
    const std::vector<Notice> notices = post(local);
    if (std::ranges::any_of(notices, &Notice::is_failure)) throw_first_failure(notices, {});
    std::vector<Index> sizes;
    for (const Notice& other : notices) {
        if (other.purpose != local.purpose || (local.purpose == Purpose::sum && other.bytes != local.bytes)) {
            throw_shared(Purpose::error, "the ranks are out of step: give each the same call and the same parameters");
        }
        sizes.push_back(other.bytes);
    }
    return sizes;
}

void Communicator::throw_first_failure(std::span<const Notice> notices, std::string_view local_message) const {
    std::vector<Index> sizes;
    for (const Notice& notice : notices) sizes.push_back(notice.is_failure() ? notice.bytes : 0);
    std::string all(sum_of_sizes(sizes), 0);
    transfer(std::as_bytes(std::span(local_message)), sizes, all.data());
    const std::vector<std::string> messages = split(all, sizes);
    const Index first = std::ranges::find_if(notices, &Notice::is_failure) - notices.begin();
    const bool unanimous = std::ranges::count(messages, messages[first]) == size_;
    throw_shared(notices[first].purpose,
                 unanimous ? messages[first] : fmt::format("rank {}: {}", first, messages[first]));
}

void Communicator::transfer(std::span<const std::byte> local, std::span<const Index> sizes, void* all) const {
    const std::span out(static_cast<std::byte*>(all), sum_of_sizes(sizes));
    if (out.empty()) return;
    if (std::ssize(out) <= most_bytes_at_once) return transport_->all_gather(local, sizes, out);
    for (Index sender = 0, done = 0; sender < size_; ++sender) {
        std::vector<Index> alone(size_);
        for (Index first = 0; first < sizes[sender]; first += alone[sender], done += alone[sender]) {
            alone[sender] = piece_at(first, most_bytes_at_once, sizes[sender]).count;
            transport_->all_gather(sender == rank_ ? local.subspan(first, alone[sender]) : local.first(0), alone,
                                   out.subspan(done, alone[sender]));
        }
    }
}

std::vector<Index> Communicator::gather_into(std::span<const std::byte> local,
                                             const std::function<void*(Index)>& place) const {
    if (is_alone()) {
        std::ranges::copy(local, static_cast<std::byte*>(place(std::ssize(local))));
        return {std::ssize(local)};
    }
    std::vector<Index> sizes = announce({std::ssize(local), Purpose::gather});
    // A rank may lack the memory for a large result, and the others must hear of that before they send.
    constexpr Index large = Index{64} << 20;
    const Index bytes = sum_of_sizes(sizes);
    void* all = place(bytes);
    if (bytes >= large) finish();
    transfer(local, sizes, all);
    return sizes;
}

std::vector<std::string> Communicator::each_text(std::string_view local) const {
    std::string all;
    const std::vector<Index> sizes = gather_into(std::as_bytes(std::span(local)), [&](Index bytes) -> void* {
        all.resize(bytes);
        return all.data();
    });
    return split(all, sizes);
}

void Communicator::sum(std::span<double> values) const {
    if (is_alone()) return;
    announce({static_cast<Index>(values.size_bytes()), Purpose::sum});
    constexpr Index step = most_bytes_at_once / sizeof(double);
    for (Index first = 0; first < std::ssize(values); first += step)
        transport_->sum(values.subspan(first, piece_at(first, step, std::ssize(values)).count));
}

void Communicator::max(std::span<double> values) const {
    if (is_alone()) return;
    const std::vector<double> everyone = gather(std::span<const double>(values));
    require(everyone.size() == values.size() * size_, "the ranks differ in the size of an array that they share");
    // Every rank takes the same order, so that all keep the same NaN or the same sign of 0.
    for (std::size_t i = 0; i < everyone.size(); ++i) {
        double& largest = values[i % values.size()];
        largest = i < values.size() ? everyone[i] : std::max(largest, everyone[i]);
    }
}

double Communicator::sum_of(double local) const {
    sum({&local, 1});
    return local;
}

double Communicator::max_of(double local) const {
    max({&local, 1});
    return local;
}

Index Communicator::total(Index local) const { return sum_of_sizes(each(local)); }

Range Communicator::place_of(Index local) const {
    return {sum_of_sizes(std::span<const Index>(each(local)).first(rank_)), local};
}

void Communicator::require_same(std::string_view what, std::string_view local) const {
    if (is_alone()) return;
    const std::vector<std::string> texts = each_text(local);
    for (int other = 1; other < size_; ++other) {
        require(texts[other] == texts.front(), "the ranks must agree on {}, which is {} on rank 0 and {} on rank {}",
                what, texts.front(), texts[other], other);
    }
}

void Communicator::require_alone(std::string_view model) const {
    require(is_alone(), "{} cannot be sharded over {} ranks; run it in one process, on all the rows", model, size_);
}

void Communicator::finish() const {
    if (!is_alone()) announce({0, Purpose::finish});
}

void Communicator::share_failure(const std::exception& error) const {
    const std::string message = is<std::bad_alloc>(error) ? "out of memory" : error.what();
    if (is_alone()) throw_shared(kind_of(error, retries_), message);
    throw_first_failure(post({std::ssize(message), kind_of(error, retries_)}), message);
}

}  // namespace mercer
