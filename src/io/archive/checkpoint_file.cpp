#include <filesystem>
#include <utility>

#include "io/files.hpp"
#include "mercer/context.hpp"

namespace mercer {
namespace {

class CheckpointFile final : public CheckpointStore {
public:
    explicit CheckpointFile(std::string path) : path_(std::move(path)) {}

    std::string name() const override { return path_; }

    std::string load() const override {
        io::require_writable(path_);  // Now, and not an interval into the fit.
        return std::filesystem::exists(path_) ? io::read_file(path_) : "";
    }

    void save(std::string_view bytes) const override { io::write_file(path_, bytes); }

private:
    std::string path_;
};

}  // namespace

std::shared_ptr<const CheckpointStore> checkpoint_file(const std::string& path) {
    if (path.empty() || path == "-") throw InvalidArgument("a checkpoint needs the name of a file");
    return std::make_shared<const CheckpointFile>(path);
}

}  // namespace mercer
