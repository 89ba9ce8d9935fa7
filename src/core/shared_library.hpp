#pragma once

#include <initializer_list>
#include <string>

namespace mercer {

/// A library that is loaded when first needed, so that Mercer starts without it, and then stays loaded.
class SharedLibrary {
public:
    /// Opens the first of `files` that loads, or throws `DeviceError` with `advice`.
    SharedLibrary(std::initializer_list<std::string> files, const std::string& advice);

    template <class Function>
    Function* function(const char* name) const {
        return reinterpret_cast<Function*>(address_of(name));
    }

private:
    void* address_of(const char* name) const;

    void* handle_ = nullptr;
    std::string file_;
};

}  // namespace mercer
