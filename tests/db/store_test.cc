#include "db/store.h"

#include <embedded/migrations.h>
#include <embedded/queries.h>

#include <thread>

#include "db/private_server.h"
#include "tests/testing.h"

namespace tunefarm::db {
namespace {

using namespace std::string_literals;

class StoreTest : public testing::Test {
 protected:
  StoreTest() {
    do {
      server_.tend();
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
    } while (!accepts_connections(server_.url()));
  }

  std::string query(const std::string& sql) const {
    return Connection(server_.url()).run(sql).at(0).fields.at(0);
  }

  static Batch winner(const std::string& schedule, double best_ms, const std::string& beaten) {
    return {.job = 7,
            .setting = kSetting,
            .winners = {
                {"key", kSetting, schedule, "", Milliseconds(2), Milliseconds(best_ms), beaten}}};
  }

  static inline const Setting kSetting{"x86-64-v3 threads=1", "chip", 1};
  const JobRecord job_{7, "x'); drop table tunefarm.jobs; --", "program", 1, kSetting};
  const std::vector<TaskRecord> tasks_{{"key", "text"}};
  TemporaryFolder folder_;
  PrivateServer server_{folder_ / "state"};
};

TEST_F(StoreTest, KeepsABatchOnceHoweverOftenItIsWrittenAndWhateverItsText) {
  Store store(server_.url());
  store.open_job(job_, tasks_);
  const Batch batch{
      .job = 7,
      .setting = kSetting,
      .spent = Seconds(3),
      .trials = {{1, 7, "key", "fast", "", false, "w", "ok", "", {0.1, 0.25}, {}, 0.1 + 0.2},
                 {2, 7, "key", "bad", "", false, "w", "crashed", "nul \0 and \xff"s}}};
  store.commit(batch);
  store.commit(batch);

  const History history = Store(server_.url()).open_job(job_, tasks_);
  EXPECT_EQ(history.spent, Seconds(3));
  ASSERT_EQ(history.trials.size(), 2U);
  EXPECT_EQ(history.trials[0].versus_default, 0.1 + 0.2);
  EXPECT_FALSE(history.trials[1].versus_default);
  EXPECT_EQ(query("select name from jobs"), job_.name);
  EXPECT_EQ(query("select reason from trials where id = 2"), "nul \\x00 and \\xff");
  EXPECT_TRUE(store.find_winners({"\"}, '\\"}).empty());

  JobRecord elsewhere = job_;
  elsewhere.setting.device = "another chip";
  EXPECT_TRUE(store.open_job(elsewhere, tasks_).trials.empty());
}

TEST_F(StoreTest, LetsNoJobOverwriteAnothersBetterWinner) {
  Store store(server_.url());
  store.open_job(job_, tasks_);
  store.commit(winner("first", 1.0, ""));
  store.commit(winner("slower rival", 1.5, "default"));
  EXPECT_EQ(store.find_winners({"key"}).at(0).schedule, "first");
  store.commit(winner("head to head", 1.2, "first"));
  EXPECT_EQ(store.find_winners({"key"}).at(0).schedule, "head to head");
}

TEST_F(StoreTest, ReconnectsAfterLosingItsConnection) {
  Store store(server_.url());
  query(
      "select count(pg_terminate_backend(pid, 5000)) from pg_stat_activity where pid <> "
      "pg_backend_pid() and application_name = 'tunefarm'");
  EXPECT_THROW(store.open_job(job_, tasks_), Unavailable);
  EXPECT_NO_THROW(store.open_job(job_, tasks_));
}

TEST_F(StoreTest, OpensADatabaseOfTheFirstVersionWithItsTrials) {
  Connection old(server_.url());
  for (const std::string_view sql :
       {embedded::queries::set_up_session, embedded::queries::begin_migrating,
        embedded::migrations::all()[0]}) {
    old.run(sql);
  }
  old.run(R"(
    insert into migrations values (1);
    insert into tasks values ('key', 'text');
    insert into jobs values (7, 'name', 'program', 1, 'x86-64-v3 threads=1', 'chip', 1, 1, 0);
    insert into trials values (1, 7, 'key', 'x86-64-v3 threads=1', 'chip', 1, 'fast', '', false,
                               'w', 'ok', '', '{1}', '{}', 0.5, false))");
  const History history = Store(server_.url()).open_job(job_, tasks_);
  ASSERT_EQ(history.trials.size(), 1);
  EXPECT_EQ(history.trials[0].versus_default, 0.5);
  EXPECT_EQ(query("select num_nulls(shared_bytes, registers, spill_bytes, driver) from trials"),
            "4");
}

TEST_F(StoreTest, RefusesADatabaseFromANewerRelease) {
  const Store store(server_.url());
  query("insert into migrations values (999) returning number");
  EXPECT_THAT(complaint_of<Error>([&] { Store(server_.url()); }),
              HasSubstr("the database is at version 999"));
}

}  // namespace
}  // namespace tunefarm::db
