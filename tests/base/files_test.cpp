#include "base/os/files.h"

#include <sys/stat.h>

#include <fstream>
#include <optional>

#include "base/file_test.h"
#include "base/os/input_file.h"
#include "base/os/output_file.h"

namespace trivet {
namespace {

using Files = FileTest;

std::string read_at(const InputFile& file, uint64_t offset, size_t size) {
  std::string bytes(size, ' ');
  file.read(offset, std::as_writable_bytes(std::span(bytes)));
  return bytes;
}

TEST_F(Files, ReadBackWhatWasWritten) {
  const std::string bytes = std::string(200'000, 'x') + '\0' + "end";
  write_file(folder_ / "a", bytes);
  EXPECT_EQ(read_file(folder_ / "a"), bytes);
  EXPECT_EQ(read_at(InputFile(folder_ / "a"), 200'001, 3), "end");
}

TEST_F(Files, OneThatChangesIsNotReadOn) {
  const std::filesystem::path path = folder_ / "a";
  write_file(path, "first");
  const InputFile shrunk(path);
  std::filesystem::resize_file(path, 4);
  EXPECT_ERROR(read_at(shrunk, 0, 1), "a changed while it was being read");

  // Its time is set back, as the clock may not tick before the write.
  std::filesystem::last_write_time(path, {});
  const InputFile rewritten(path);
  std::ofstream(path) << "next";
  EXPECT_ERROR(read_at(rewritten, 0, 1), "a changed while it was being read");
}

TEST_F(Files, OneWhoseNameIsTakenKeepsItsBytes) {
  write_file(folder_ / "a", "old");
  const InputFile file(folder_ / "a");
  write_file(folder_ / "a", "new");
  EXPECT_EQ(read_at(file, 0, 3), "old");
}

TEST_F(Files, FailuresNameThePathAndTheCause) {
  EXPECT_ERROR(read_file(folder_ / "absent"), "absent: No such file");
  EXPECT_ERROR(read_file(folder_), "Is a directory");
  EXPECT_ERROR(write_file(folder_ / "absent" / "a", ""), "absent/a: No such file");
  EXPECT_ERROR(write_file(folder_, ""), "Is a directory");
  ASSERT_EQ(mkfifo((folder_ / "pipe").c_str(), 0600), 0);
  EXPECT_ERROR(InputFile(folder_ / "pipe"), "not a regular file");
  EXPECT_ERROR(make_folder(folder_ / "pipe" / "a"), "cannot create the folder");
}

TEST_F(Files, AnOutputThatIsNotCommittedChangesNothing) {
  write_file(folder_ / "a", "old");
  {
    OutputFile file(folder_ / "a");
    file.write("new");
    EXPECT_EQ(read_file(folder_ / "a"), "old");
  }
  EXPECT_EQ(read_file(folder_ / "a"), "old");
  EXPECT_EQ(file_count(), 1);
}

TEST_F(Files, AnOutputThroughALinkReplacesItsTarget) {
  write_file(folder_ / "a", "old");
  std::filesystem::create_symlink("a", folder_ / "link");
  write_file(folder_ / "link", "new");
  EXPECT_EQ(read_file(folder_ / "a"), "new");
  EXPECT_TRUE(is_symlink(folder_ / "link"));
  EXPECT_EQ(file_count(), 2);
}

TEST_F(Files, AReplacedFileKeepsItsPermissions) {
  write_file(folder_ / "a", "old");
  permissions(folder_ / "a", std::filesystem::perms::owner_all);
  write_file(folder_ / "a", "new");
  EXPECT_EQ(status(folder_ / "a").permissions(), std::filesystem::perms::owner_all);
}

TEST_F(Files, AnOutputMayHaveTheLongestNameAndALongerOneFailsAtOnce) {
  write_file(folder_ / std::string(255, 'a'), "new");
  EXPECT_EQ(read_file(folder_ / std::string(255, 'a')), "new");
  EXPECT_ERROR(const OutputFile file(folder_ / std::string(256, 'a')), "too long");
}

TEST_F(Files, AFullDiskIsNamed) { EXPECT_ERROR(write_file("/dev/full", "x"), "free some space"); }

TEST_F(Files, AppendingKeepsWhatIsThere) {
  write_file(folder_ / "a", "one ");
  open_to_append(folder_ / "a").write(std::as_bytes(std::span(std::string_view("two"))));
  EXPECT_EQ(read_file(folder_ / "a"), "one two");
}

TEST_F(Files, ALockWaitsForItsHolder) {
  std::optional<FileLock> first;
  first.emplace(folder_ / "lock", [] { ADD_FAILURE() << "nobody holds the lock"; });
  int waits = 0;
  const FileLock second(folder_ / "lock", [&] {
    ++waits;
    first.reset();
  });
  EXPECT_EQ(waits, 1);
}

TEST_F(Files, ALockOutlivesAHolderThatDeletesItsFile) {
  std::optional<FileLock> first;
  first.emplace(folder_ / "lock", [] {});
  const FileLock second(folder_ / "lock", [&] {
    remove(folder_ / "lock");
    first.reset();
  });
  EXPECT_ERROR(const FileLock third(folder_ / "lock", [] { throw Error("held"); }), "held");
}

}  // namespace
}  // namespace trivet
