#include "ranks.hpp"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "core/communicator.hpp"

namespace mercer::python {
namespace {

nb::object view_of(std::span<const std::byte> bytes, int access) {
    // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): `access` says whether Python may write.
    auto* start = const_cast<char*>(bytes.empty() ? "" : reinterpret_cast<const char*>(bytes.data()));
    nb::object view = nb::steal(PyMemoryView_FromMemory(start, std::ssize(bytes), access));
    if (!view.is_valid()) throw nb::python_error();
    return view;
}

class PythonTransport final : public Transport {
public:
    explicit PythonTransport(nb::handle ranks)
        : ranks_(ranks),
          rank_(number("rank")),
          size_(number("size")),
          local_rank_(number("local_rank")),
          local_size_(number("local_size")) {}

    int rank() const override { return rank_; }
    int size() const override { return size_; }
    int local_rank() const override { return local_rank_; }
    int local_size() const override { return local_size_; }

    void all_gather(std::span<const std::byte> local, std::span<const std::int64_t> sizes,
                    std::span<std::byte> all) const override {
        const nb::gil_scoped_acquire acquire;
        ranks_.attr("all_gather")(view_of(local, PyBUF_READ), std::vector(sizes.begin(), sizes.end()),
                                  view_of(all, PyBUF_WRITE));
    }

    void sum(std::span<double> values) const override {
        const nb::gil_scoped_acquire acquire;
        ranks_.attr("sum")(view_of(std::as_bytes(values), PyBUF_WRITE));
    }

private:
    int number(const char* name) const { return nb::cast<int>(ranks_.attr(name)); }

    nb::handle ranks_;
    int rank_;
    int size_;
    int local_rank_;
    int local_size_;
};

template <class Work>
auto exchange(nb::handle ranks, const Work& work) {
    try {
        return work(Communicator(transport_over(ranks)));
    } catch (const SharedFailure&) {
        mark_failure_as_shared(ranks);
        throw;
    }
}

}  // namespace

std::shared_ptr<const Transport> transport_over(nb::handle ranks) {
    return ranks.is_none() ? nullptr : std::make_shared<const PythonTransport>(ranks);
}

void mark_failure_as_shared(nb::handle ranks) { ranks.attr("failure_is_shared") = true; }

void bind_ranks(nb::module_& module) {
    module.def("each_rank", [](nb::handle ranks, const nb::bytes& local) {
        nb::list all;
        const auto gather = [&](const Communicator& joined) { return joined.each_text({local.c_str(), local.size()}); };
        for (const std::string& bytes : exchange(ranks, gather)) all.append(nb::bytes(bytes.data(), bytes.size()));
        return all;
    });
    module.def("finish_together",
               [](nb::handle ranks) { exchange(ranks, [](const Communicator& joined) { joined.finish(); }); });
    module.def("share_failure", [](nb::handle ranks, const std::string& message, bool is_bad_input) {
        exchange(ranks, [&](const Communicator& joined) {
            if (is_bad_input) joined.share_failure(InvalidArgument(message));
            joined.share_failure(Error(message));
        });
    });
}

}  // namespace mercer::python
