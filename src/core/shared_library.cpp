#include "core/shared_library.hpp"

#include <dlfcn.h>

#include "mercer/error.hpp"

namespace mercer {

SharedLibrary::SharedLibrary(std::initializer_list<std::string> files, const std::string& advice) {
    std::string first_problem;
    for (const std::string& file : files) {
        handle_ = dlopen(file.c_str(), RTLD_LAZY | RTLD_LOCAL);
        file_ = file;
        if (handle_ != nullptr) return;
        if (const char* problem = dlerror(); problem != nullptr && first_problem.empty()) first_problem = problem;
    }
    throw DeviceError(advice + " (" + first_problem + ")");
}

void* SharedLibrary::address_of(const char* name) const {
    void* address = dlsym(handle_, name);
    if (address == nullptr) throw DeviceError(file_ + " lacks the function " + name + "; install a newer version");
    return address;
}

}  // namespace mercer
