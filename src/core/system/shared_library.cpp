#include "core/system/shared_library.hpp"

#include <dlfcn.h>
#include <fnmatch.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <sstream>

#include "mercer/error.hpp"

namespace mercer {
namespace {

namespace fs = std::filesystem;

constexpr int open_privately = RTLD_LAZY | RTLD_LOCAL;

/// By name. A folder that cannot be read has none.
std::vector<std::string> files_matching(const fs::path& folder, const std::string& pattern) {
    std::vector<std::string> files;
    std::error_code unreadable;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder, unreadable)) {
        if (fnmatch(pattern.c_str(), entry.path().filename().c_str(), 0) == 0) files.push_back(entry.path());
    }
    std::ranges::sort(files);
    return files;
}

}  // namespace

std::vector<std::string> library_candidates(std::initializer_list<std::string> patterns,
                                            std::initializer_list<std::string> usual_files) {
    const char* setting = std::getenv("MERCER_LIBRARY_PATH");
    std::istringstream folders(setting == nullptr ? "" : setting);
    std::vector<std::string> files;
    for (std::string folder; std::getline(folders, folder, ':');) {
        for (const std::string& pattern : patterns)
            std::ranges::move(files_matching(folder, pattern), std::back_inserter(files));
    }
    files.insert(files.end(), usual_files);
    return files;
}

SharedLibrary::SharedLibrary(const std::vector<std::string>& files, const std::string& advice) {
    std::string first_problem;
    // A second copy beside PyTorch's, say, would be bound to the first one's dependencies, of another version.
    for (const int mode : {open_privately | RTLD_NOLOAD, open_privately}) {
        first_problem.clear();
        for (const std::string& file : files) {
            handle_ = dlopen(file.c_str(), mode);
            file_ = file;
            if (handle_ != nullptr) return;
            if (const char* problem = dlerror(); problem != nullptr && first_problem.empty()) first_problem = problem;
        }
    }
    throw DeviceError(advice + " (" + first_problem + ")");
}

bool SharedLibrary::exists(const std::vector<std::string>& files) {
    // With RTLD_NOLOAD, glibc still searches for the file, and reports an error only if it finds none.
    return std::ranges::any_of(files, [](const std::string& file) {
        return dlopen(file.c_str(), open_privately | RTLD_NOLOAD) != nullptr || dlerror() == nullptr;
    });
}

bool SharedLibrary::has(const std::string& name) const { return dlsym(handle_, name.c_str()) != nullptr; }

void* SharedLibrary::address_of(const std::string& name) const {
    void* address = dlsym(handle_, name.c_str());
    if (address == nullptr) throw DeviceError(file_ + " lacks the function " + name + "; install a newer version");
    return address;
}

}  // namespace mercer
