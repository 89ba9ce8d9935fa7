#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

#include "mercer/mercer.hpp"

namespace mercer::io_test {

using ::testing::AllOf;
using ::testing::DoubleNear;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Pointwise;
using ::testing::ThrowsMessage;

using Rows = std::vector<std::vector<double>>;

inline Rows rows_of(MatrixView matrix) {
    Rows rows(matrix.rows());
    for (Index row = 0; row < matrix.rows(); ++row) {
        for (Index col = 0; col < matrix.cols(); ++col) rows[row].push_back(matrix(row, col));
    }
    return rows;
}

/// Gives each test an empty folder.
class FileTest : public ::testing::Test {
protected:
    void SetUp() override { std::filesystem::create_directories(folder_); }
    void TearDown() override { std::filesystem::remove_all(folder_); }

    const std::filesystem::path& folder() const { return folder_; }

    std::filesystem::path write(std::string_view content, const std::string& name = "data") const {
        std::ofstream(folder_ / name, std::ios::binary) << content;
        return folder_ / name;
    }

    static std::string content_of(const std::filesystem::path& path) {
        std::ostringstream content;
        content << std::ifstream(path, std::ios::binary).rdbuf();
        return content.str();
    }

    Table read(std::string_view content, const ReadOptions& options = {}) const {
        return read_table(write(content), options);
    }

    /// The message with which reading fails.
    template <class Failure = FormatError>
    std::string refusal(std::string_view content, const ReadOptions& options = {}) const {
        try {
            read(content, options);
        } catch (const Failure& error) {
            return error.what();
        }
        return "(accepted)";
    }

private:
    std::filesystem::path folder_ = ::testing::TempDir() + "mercer-io-" + std::to_string(getpid());
};

}  // namespace mercer::io_test
