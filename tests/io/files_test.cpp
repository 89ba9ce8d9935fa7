#include "io/files.hpp"

#include <sys/resource.h>

#include <array>
#include <csignal>

#include "io/file_test.hpp"

namespace mercer::io_test {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;
using Files = FileTest;

constexpr std::array<std::string_view, 2> new_content = {"new ", "content"};

TEST_F(Files, RefusesWhatHoldsNoTable) {
    EXPECT_THAT(refusal(""), HasSubstr("data: the file is empty"));
    EXPECT_THAT(refusal("\xEF\xBB\xBF \r\n\n"), HasSubstr("data: the file is empty"));
    EXPECT_THAT(refusal("# nothing yet\n"), HasSubstr("no rows"));
    EXPECT_THAT(refusal("a,b,y\n"), HasSubstr("no rows"));
    EXPECT_THAT(refusal("y\n1\n2\n"), HasSubstr("no column is left"));
    EXPECT_THAT([&] { read_table(folder() / "absent"); }, ThrowsMessage<FileError>(HasSubstr("absent: cannot read")));
    EXPECT_THAT([&] { read_table(folder()); }, ThrowsMessage<FileError>(HasSubstr("Is a directory")));
}

TEST_F(Files, NamesAFormatThatItDoesNotRead) {
    EXPECT_THAT(refusal("a,y\n1,\0"s), HasSubstr("data:2: these bytes are not UTF-8 text"));
    EXPECT_THAT(refusal("\xD0\xCF\x11\xE0"), HasSubstr("Excel"));
    EXPECT_THAT(refusal("{\"a\": 1, \"y\": 2}\n"), HasSubstr("JSON"));
}

TEST_F(Files, ReplacesAFileThroughItsLinkAndKeepsItsPermissions) {
    const fs::path file = write("old");
    fs::permissions(file, fs::perms::owner_read | fs::perms::owner_write);
    fs::create_symlink(file, folder() / "link");
    io::write_file(folder() / "link", new_content);
    EXPECT_EQ(content_of(file), "new content");
    EXPECT_EQ(fs::status(file).permissions(), fs::perms::owner_read | fs::perms::owner_write);
    EXPECT_TRUE(fs::is_symlink(folder() / "link"));
}

TEST_F(Files, LeavesTheOldFileWholeIfWritingFails) {
    const fs::path file = write("old");
    rlimit usual{};
    getrlimit(RLIMIT_FSIZE, &usual);
    const rlimit six_bytes = {6, usual.rlim_max};
    const auto handler = std::signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &six_bytes);
    EXPECT_THROW(io::write_file(file, new_content), FileError);
    setrlimit(RLIMIT_FSIZE, &usual);
    std::signal(SIGXFSZ, handler);

    EXPECT_EQ(content_of(file), "old");
    EXPECT_EQ(std::distance(fs::directory_iterator(folder()), {}), 1);
}

TEST_F(Files, TriesAnOutputPathWithoutLeavingAnything) {
    io::require_writable(folder() / "model");
    EXPECT_TRUE(fs::is_empty(folder()));
    EXPECT_THROW(io::require_writable(folder() / "absent" / "model"), FileError);
    EXPECT_THROW(io::require_writable(folder() / std::string(300, 'x')), FileError);
    EXPECT_THROW(io::require_writable(folder()), FileError);
}

}  // namespace
}  // namespace mercer::io_test
