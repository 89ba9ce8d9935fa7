#pragma once

#include <initializer_list>
#include <string>
#include <vector>

namespace mercer {

/// The files in the folders of MERCER_LIBRARY_PATH that match one of the shell `patterns`, and then `usual_files`.
/// The wheel lists there the folders in which pip puts SciPy's OpenBLAS and NVIDIA's libraries.
std::vector<std::string> library_candidates(std::initializer_list<std::string> patterns,
                                            std::initializer_list<std::string> usual_files);

/// A library that is loaded when first needed, so that Mercer starts without it, and then stays loaded.
class SharedLibrary {
public:
    /// Takes the first of `files` that the process has loaded, or else the first that loads, or throws `DeviceError`
    /// with `advice`.
    SharedLibrary(const std::vector<std::string>& files, const std::string& advice);

    /// Whether the loader finds one of `files`. It loads none, which can take a large part of a second.
    static bool exists(const std::vector<std::string>& files);

    bool has(const std::string& name) const;

    template <class Function>
    Function* function(const std::string& name) const {
        return reinterpret_cast<Function*>(address_of(name));
    }

private:
    void* address_of(const std::string& name) const;

    void* handle_ = nullptr;
    std::string file_;
};

}  // namespace mercer
