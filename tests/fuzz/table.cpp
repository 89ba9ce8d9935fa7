// Every format of table. What reads as a training file must read again, in batches, as the same features.

#include <cstdlib>

#include "io/table/readers.hpp"
#include "io/table/tabulate.hpp"
#include "target.hpp"

void read_bytes(std::string_view bytes) {
    using namespace mercer;  // NOLINT(google-build-using-namespace)
    const std::size_t choice = bytes.size();
    ReadOptions options{.has_target = choice % 3 != 0,
                        .normalize = static_cast<Normalize>(choice / 3 % 3),
                        .dtype = static_cast<DType>(choice % 2),
                        .allow_sparse = true,
                        .encoding = bytes.starts_with("\xFF\xFE") ? "utf-16" : "",
                        .target_kind = static_cast<TargetKind>(choice / 9 % 3)};
    if (options.normalize != Normalize::none && bytes.find(':') != std::string_view::npos) {
        options.normalize = Normalize::none;  // A large index would only fill the memory.
    }
    io::Input input("table", bytes);
    io::Frame frame = io::read_frame({input, options});
    const Table table = io::tabulate(frame, options);
    if (table.rows() != std::ssize(table.lines)) std::abort();

    options.like = table.encoding;
    io::FrameStream again({input, options});
    while (std::optional<io::Frame> batch = again.read_batch()) {
        if (io::tabulate(*batch, options).features() != table.features()) std::abort();
    }
}
