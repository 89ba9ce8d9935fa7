#include "core/checkpoint.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "core/checks.hpp"
#include "core/parcel.hpp"

// The bytes are the signature, a checksum of all that follows it, the fingerprint, and then each name and its array.

namespace mercer {
namespace {

constexpr std::string_view signature = "mercer checkpoint 1\n";

std::uint64_t checksum_of(std::string_view bytes) { return Fingerprint().add_array(bytes).value(); }

}  // namespace

// SplitMix64's step, which is one-to-one: a change to any single word changes the hash.
void Fingerprint::mix(std::uint64_t word) {
    hash_ = (hash_ ^ word) + 0x9E3779B97F4A7C15;
    hash_ = (hash_ ^ hash_ >> 30) * 0xBF58476D1CE4E5B9;
    hash_ = (hash_ ^ hash_ >> 27) * 0x94D049BB133111EB;
    hash_ ^= hash_ >> 31;
}

Fingerprint& Fingerprint::add_bytes(std::span<const std::byte> bytes) {
    mix(bytes.size());
    for (std::size_t first = 0; first < bytes.size(); first += sizeof(std::uint64_t)) {
        std::uint64_t word = 0;
        std::memcpy(&word, &bytes[first], std::min(sizeof word, bytes.size() - first));
        mix(word);
    }
    return *this;
}

Fingerprint& Fingerprint::add_matrix(MatrixView values) {
    for (Index i = 0; i < values.rows(); ++i) {
        for (Index k = 0; k < values.cols(); ++k) mix(std::bit_cast<std::uint64_t>(values(i, k)));
        mix(size_of(values.dtype()));
    }
    return *this;
}

Checkpoint::Checkpoint(const Context::Impl& context, const std::function<void(Fingerprint&)>& describe)
    : ranks_(*context.communicator), store_(context.options.checkpoint), interval_(context.options.checkpoint_seconds) {
    ranks_.require_same("whether there is a checkpoint", is_on() ? "yes" : "no");
    if (!is_on()) return;
    Fingerprint described;
    describe(described);
    fingerprint_ = Fingerprint().add_array(ranks_.each(described.value())).value();
    const std::string bytes = ranks_.each_text(ranks_.rank() == 0 ? store_->load() : "").front();
    if (!bytes.empty()) decode(bytes);
}

void Checkpoint::decode(std::string_view bytes) {
    const std::size_t header = signature.size() + sizeof(std::uint64_t);
    if (!bytes.starts_with(signature) || bytes.size() < header) {
        throw FormatError(store_->name() + ": this is not a checkpoint of this version of Mercer; choose another name");
    }
    ParcelReader reader(bytes.substr(signature.size()));
    if (reader.take<std::uint64_t>() != checksum_of(bytes.substr(header))) {
        throw FormatError(store_->name() + ": the checkpoint is damaged; delete it to start again");
    }
    require(reader.take<std::uint64_t>() == fingerprint_,
            "{}: the checkpoint is of a fit with other data, parameters or ranks; delete it to start again, or choose "
            "another name",
            store_->name());
    while (!reader.is_spent()) reader.take_onto(state_[std::string(reader.take_text())]);
}

bool Checkpoint::is_due() const {
    return is_on() && ranks_.any(ranks_.rank() == 0 && Clock::now() - saved_at_ >= interval_);
}

void Checkpoint::save(CheckpointState changes) {
    if (!is_on()) return;
    changes.merge(state_);
    state_ = std::move(changes);
    if (ranks_.rank() != 0) return;
    Parcel body;
    body.put(fingerprint_);
    for (const auto& [name, values] : state_) body.put_array(name).put_array(values);
    store_->save(std::string(signature) + Parcel().put(checksum_of(body.bytes())).bytes() + body.bytes());
    saved_at_ = Clock::now();
}

}  // namespace mercer
