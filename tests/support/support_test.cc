#include "support/error.h"
#include "support/host.h"
#include "support/process.h"
#include "support/text.h"
#include "support/timing_lock.h"
#include "tests/testing.h"

namespace tunefarm {
namespace {

using namespace std::chrono_literals;
using namespace std::string_literals;

TEST(Host, NamesAnArmChipByTheKindsOfCoreThatItMayUse) {
  std::string cpuinfo;
  for (int core = 0; core < 4; ++core) {
    cpuinfo += fmt::format("processor\t: {}\nCPU implementer\t: 0x41\nCPU part\t: {}\n\n", core,
                           core < 2 ? "0xd05" : "0xd0b");
  }
  EXPECT_EQ(host::processor_in(cpuinfo, [](std::int64_t core) { return core >= 2; }),
            "Arm (implementer 0x41, part 0xd0b)");
  EXPECT_EQ(host::processor_in(cpuinfo, [](std::int64_t) { return true; }),
            "Arm (implementer 0x41, part 0xd05; implementer 0x41, part 0xd0b)");
}

TEST(Process, HeedsItsOrphanSignalEvenIfItsParentIgnoresThat) {
  const auto before = std::signal(SIGUSR1, SIG_IGN);
  Process child({.program = "/bin/sleep", .arguments = {"60"}, .orphan_signal = SIGUSR1});
  std::signal(SIGUSR1, before);
  child.signal(SIGUSR1);
  EXPECT_TRUE(child.ended(Seconds(20)));
}

TEST(Printable, KeepsUtf8AndEscapesEverythingElse) {
  EXPECT_EQ(printable("naïve 模型 🙂\n\t"), "naïve 模型 🙂\n\t");
  EXPECT_EQ(printable("a\0b\x1b[2J"s), "a\\x00b\\x1b[2J");
  EXPECT_EQ(printable("\x7f \xc2\x9b \xc2\xa0"), "\\x7f \\xc2\\x9b \xc2\xa0");
  EXPECT_EQ(printable("\xff \xc0\x80 \xed\xa0\x80 \xe2\x82"),
            "\\xff \\xc0\\x80 \\xed\\xa0\\x80 \\xe2\\x82");
}

TEST(WriteFile, CreatesFoldersAndReplacesInOneStep) {
  const TemporaryFolder folder;
  write_file(folder / "a/b/file", "first");
  write_file(folder / "a/b/file", "second");
  EXPECT_EQ(read_file(folder / "a/b/file", 100), "second");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder / "a/b"), {}), 1);
  std::filesystem::create_symlink("a/b/file", folder / "link");
  write_file(folder / "link", "third");
  EXPECT_EQ(read_file(folder / "a/b/file", 100), "third");
  EXPECT_THAT(complaint_of<InputError>([&] { read_file(folder / "a/b/file", 3); }),
              HasSubstr("the limit is 3"));
}

TEST(Process, SaysHowItEndedOrWhyItCannotStart) {
  Process exits({"/bin/sh", {"-c", "exit 3"}});
  ASSERT_TRUE(exits.ended(10s));
  EXPECT_EQ(exits.describe_end(), "exited with status 3");
  Process lingers({"/bin/sleep", {"100"}});
  lingers.stop(SIGTERM, 10s);
  EXPECT_THAT(lingers.describe_end(), HasSubstr("signal 15"));
  EXPECT_EQ(complaint_of<Error>([] { Process({"/no/such"}); }),
            "cannot start /no/such: No such file or directory");
}

TEST(Turn, KnowsWhetherItHasTheLock) {
  const TemporaryFolder folder;
  const auto impatient = [] { return false; };
  const Turn first(folder / "lock", Turn::Kind::alone, impatient);
  EXPECT_FALSE(first.is_disturbed());
  EXPECT_TRUE(Turn(folder / "lock", Turn::Kind::alone, impatient).is_disturbed());
  EXPECT_FALSE(Turn("", Turn::Kind::alone, impatient).is_disturbed());
}

TEST(Turn, WaitsForALongTimingWhoseProcessIsAlive) {
  const TemporaryFolder folder;
  std::optional<Turn> timing(std::in_place, folder / "lock", Turn::Kind::alone,
                             [] { return true; });
  const auto started = Clock::now();
  const Turn building(folder / "lock", Turn::Kind::shared, [&] {
    if (Clock::now() - started > Seconds(5.5)) {
      timing.reset();
    }
    return true;
  });
  EXPECT_FALSE(building.is_disturbed());
}

TEST(Turn, IsSharedByBuildersButNotWithATiming) {
  const TemporaryFolder folder;
  const auto must_wait = [&](Turn::Kind kind) {
    bool waited = false;
    const Turn turn(folder / "lock", kind, [&] { return !(waited = true); });
    return waited;
  };
  {
    const Turn building(folder / "lock", Turn::Kind::shared, [] { return true; });
    EXPECT_FALSE(must_wait(Turn::Kind::shared));
    EXPECT_TRUE(must_wait(Turn::Kind::alone));
  }
  const Turn timing(folder / "lock", Turn::Kind::alone, [] { return true; });
  EXPECT_TRUE(must_wait(Turn::Kind::shared));
  EXPECT_TRUE(must_wait(Turn::Kind::alone));
}

}  // namespace
}  // namespace tunefarm
