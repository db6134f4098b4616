#include "db/store.h"

#include <embedded/migrations.h>
#include <embedded/queries.h>

#include "compiler/graph/extract.h"
#include "compiler/ir/text.h"
#include "coordinator/model_plan.h"
#include "coordinator/service/desk.h"
#include "db/archive.h"
#include "db/election.h"
#include "db/private_server.h"
#include "support/text.h"
#include "tests/fuzz/message_rig.h"
#include "tests/testing.h"

namespace tunefarm::db {
namespace {

using namespace std::string_literals;

class StoreTest : public testing::Test {
 protected:
  StoreTest() { server_.await(); }

  /// With the job admitted and opened.
  Store opened(std::int64_t epoch = 0) const {
    migrate(server_.url());
    Store store({server_.url(), "farm", epoch});
    store.admit_job(job_);
    store.open_job(job_, tasks_);
    return store;
  }

  Connection database_at_version(std::int64_t version) const {
    Connection old(server_.url());
    old.run(embedded::queries::set_up_session);
    old.run(embedded::queries::begin_migrating);
    for (std::int64_t number = 1; number <= version; ++number) {
      old.run(embedded::migrations::all().at(number - 1));
      old.run(embedded::queries::record_migration, {number});
    }
    return old;
  }

  Archive archive() const { return Archive({server_.url(), "farm"}); }

  std::string query(const std::string& sql) const {
    return Connection(server_.url()).run(sql).at(0).fields.at(0);
  }

  static Batch winner(const std::string& schedule, double best_ms, const std::string& beaten) {
    return {.job = 7,
            .setting = kSetting,
            .winners = {
                {"key", kSetting, schedule, "", Milliseconds(2), Milliseconds(best_ms), beaten}}};
  }

  static Batch planned(const std::string& model, const std::string& device, std::string text) {
    return {.job = 7,
            .setting = kSetting,
            .plan = {{model, kSetting.target, device, "file of " + model, std::move(text)}}};
  }

  static inline const Setting kSetting{"x86-64-v3 threads=1", "chip", 1};
  const JobRecord job_{7, "x'); drop table tunefarm.jobs; --", "program", false, kSetting};
  const std::vector<JobTask> tasks_{{{"key", "text"}}};
  TemporaryFolder folder_;
  PrivateServer server_{folder_ / "state"};
};

TEST_F(StoreTest, KeepsABatchOnceHoweverOftenItIsWrittenAndWhateverItsText) {
  Store store = opened();
  const Batch batch{
      .job = 7,
      .setting = kSetting,
      .standing = {.spent = Seconds(3)},
      .trials = {{1, 7, "key", "fast", "", false, "w", "ok", "", {0.1, 0.25}, {}, 0.1 + 0.2},
                 {2, 7, "key", "bad", "", false, "w", "crashed", "nul \0 and \xff"s}}};
  store.commit({batch});
  store.commit({batch});

  const History history = opened().open_job(job_, tasks_);
  EXPECT_EQ(store.admit_job(job_).spent, Seconds(3));
  ASSERT_EQ(history.trials.size(), 2U);
  EXPECT_EQ(history.trials[0].versus_default, 0.1 + 0.2);
  EXPECT_FALSE(history.trials[1].versus_default);
  EXPECT_EQ(query("select name from jobs"), job_.name);
  EXPECT_EQ(query("select reason from trials where id = 2"), "nul \\x00 and \\xff");
  EXPECT_TRUE(archive().find_winners({"\"}, '\\"}).empty());

  JobRecord elsewhere = job_;
  elsewhere.setting.device = "another chip";
  EXPECT_TRUE(store.open_job(elsewhere, tasks_).trials.empty());
}

TEST_F(StoreTest, HandsAKernelsJobTheTrialsOfOthersOfItsName) {
  const std::vector<JobTask> kernel{{{"blur", "kernel 1 blur@64\n{}"}}};
  JobRecord next = job_;
  next.id = 8;
  next.program = kernel[0].record.text;
  Batch batch = winner("fast", 1, "");
  batch.winners[0].task = "blur";
  batch.trials = {{1, 7, "blur", "fast", "tile=2", false, "w", "ok", "", {1}, {}, 0.5},
                  {2, 7, "blur", "bad", "tile=1", false, "w", "crashed"}};
  Store store = opened();
  store.admit_job(next);
  store.open_job(next, kernel);
  store.commit({batch});
  EXPECT_TRUE(store.open_job(next, kernel).precedents.empty());
  const std::vector<Precedent> found =
      store.open_job(next, {{{"bigger", "kernel 1 blur@128\n{}"}}}).precedents;
  ASSERT_EQ(found.size(), 1U);
  EXPECT_THAT(found[0].trials, testing::ElementsAre(testing::FieldsAre("tile=2", 0.5),
                                                    testing::FieldsAre("tile=1", std::nullopt)));
  EXPECT_TRUE(store.open_job(next, {{{"other", "kernel 1 sharpen@64\n{}"}}}).precedents.empty());
  next.setting.device = "another chip";
  EXPECT_EQ(store.open_job(next, kernel).precedents.size(), 1U);
}

TEST_F(StoreTest, HandsAJobTheWinnersOfTasksWithTheSameReductions) {
  Store store = opened();
  std::vector<JobTask> known{{{"rare", "pool[i < 1] = maximum(k < 1) x[k]"}}};
  for (int size = 0; size < 40; ++size) {
    known.push_back(
        {{fmt::format("common{}", size), fmt::format("y[i < 1] = sum(k < {}) x[k]", size)}});
  }
  JobRecord next = job_;
  next.id = 8;
  store.admit_job(next);
  store.open_job(next, known);
  for (const JobTask& task : known) {
    Batch batch = winner("fast", 1, "");
    batch.winners[0].task = task.record.key;
    batch.winners[0].decisions = "tile=2x2";
    store.commit({batch});
  }
  next.id = 9;
  store.admit_job(next);
  const std::vector<WinnerRecord> relatives =
      store.open_job(next, {{{"a", "pad[i < 9] = 0\npool[i < 9] = maximum(k < 9) pad[k]"}}})
          .relatives;
  ASSERT_EQ(relatives.size(), 1U);
  EXPECT_EQ(relatives[0].task, "rare");
  EXPECT_EQ(relatives[0].decisions, "tile=2x2");
}

TEST_F(StoreTest, LetsNoJobOverwriteAnothersBetterWinner) {
  Store store = opened();
  store.commit({winner("first", 1.0, "")});
  store.commit({winner("slower rival", 1.5, "default")});
  EXPECT_EQ(archive().find_winners({"key"}).at(0).schedule, "first");
  store.commit({winner("head to head", 1.2, "first")});
  EXPECT_EQ(archive().find_winners({"key"}).at(0).schedule, "head to head");
}

TEST_F(StoreTest, AnImportLosesNoScheduleAndSticksOnlyUntilTheNext) {
  Store store = opened();
  const auto import = [&](const std::string& schedule, double best_ms) {
    return archive().import_winners(winner(schedule, best_ms, "").winners);
  };
  store.commit({winner("own", 1, "")});
  EXPECT_EQ(import("modest", 1.5), 0);
  EXPECT_EQ(import("boastful", 1e-5), 1);
  EXPECT_EQ(import("honest", 1.2), 1);
  EXPECT_EQ(import("honest", 1.2), 0);
  Batch raced = winner("found meanwhile", 1.9, "own");
  raced.trials = {{1, 7, "key", "boastful", "", false, "w", "ok", "", {1}, {1}, 300.0}};
  store.commit({raced});

  const History history = store.open_job(job_, tasks_);
  EXPECT_EQ(history.winners.at(0).schedule, "found meanwhile");
  std::vector<std::string> owed;
  std::ranges::transform(history.challengers, std::back_inserter(owed), &Challenger::schedule);
  EXPECT_THAT(owed, testing::UnorderedElementsAre("own", "modest", "honest"));
}

TEST_F(StoreTest, HandsAJobThePlanOfItsDeviceOrElseThatOfTheLeastName) {
  Store store = opened();
  EXPECT_FALSE(store.find_plan("m", kSetting));
  store.commit({planned("m", "a", "a's"), planned("m", "B", "B's"), planned("n", "chip", "n's")});
  EXPECT_EQ(store.find_plan("m", kSetting).value().text, "B's");
  store.commit({planned("m", "chip", "first"), planned("m", "chip", "second")});
  EXPECT_EQ(store.find_plan("m", kSetting).value().text, "second");
  EXPECT_FALSE(store.find_plan("m", {"cuda:sm_80", "chip"}));
}

TEST_F(StoreTest, PagesThroughPlansByTheirBytesAndFindsThemByModelOrSource) {
  opened().commit({planned("n", "a", "333"), planned("m", "b", "22"), planned("m", "a", "1")});
  const auto pages = [&](const std::string& model, const std::string& source) {
    std::string texts;
    for (auto page = archive().find_plans(model, source, "", 2); !page.empty();
         page = archive().find_plans(model, source, page.back().place, 2)) {
      texts += join(page, " ", [](const PlanRecord& plan) { return plan.text; }) + ";";
    }
    return texts;
  };
  EXPECT_EQ(pages("", ""), "1 22;333;");
  EXPECT_EQ(pages("m", ""), "1 22;");
  EXPECT_EQ(pages("", "file of n"), "333;");
  EXPECT_EQ(pages("m", "file of n"), "");
}

TEST_F(StoreTest, AnImportedPlanIsCheckedAndReplacesOnlyAnotherImport) {
  Store store = opened();
  coordinator::Desk desk({server_.url(), "farm"}, false);
  const Task task = parse_task("task 1\ninput x: float32[8]\ny[i < 8] = x[i]\noutput y");
  Plan plan{{.model = key_of(task)},
            parse_target(kSetting.target),
            "chip",
            1,
            extract_tasks({task, true})};
  const auto import = [&](const std::string& name, const std::string& after = "") {
    plan.subject.name = name;
    wire::Envelope request;
    request.mutable_import_plans()->add_plans()->set_text(to_text(plan) + after);
    return desk.answer(request).done().count();
  };
  const auto stored = [&] {
    wire::Envelope request;
    request.mutable_find_plans();
    return desk.answer(request).plans().plans(0);
  };
  EXPECT_EQ(import("first"), 1);
  EXPECT_EQ(import("second"), 1);
  EXPECT_EQ(import("second"), 0);
  EXPECT_EQ(stored().text(), to_text(plan));
  EXPECT_TRUE(stored().imported());

  store.commit({planned(key_of(task), "chip", "a job's")});
  EXPECT_EQ(import("third"), 0);
  EXPECT_EQ(stored().text(), "a job's");
  EXPECT_FALSE(stored().imported());

  EXPECT_THAT(complaint_of<InputError>([&] { import("", "more"); }), HasSubstr("plan 1: line"));
  plan.subject.model = "no key";
  EXPECT_THAT(complaint_of<InputError>([&] { import(""); }), HasSubstr("impossible model"));
}

TEST_F(StoreTest, APlanGoesOnlyWhenItIsForgottenItself) {
  Batch unrelated = planned("n", "chip", "unrelated");
  unrelated.standing.state = "done";
  opened().commit({winner("best", 1, ""), planned("m", "chip", "forgotten"),
                   planned("m", "other chip", "elsewhere"), unrelated});
  archive().prune_trials(Seconds(0));
  EXPECT_EQ(archive().forget_winners(winner("best", 1, "").winners), 1);
  EXPECT_TRUE(archive().forget_plan(archive().find_plans("m", "", "", 1).at(0).place));
  EXPECT_EQ(query("select string_agg(text, ' ' order by text) from plans"), "elsewhere unrelated");
}

TEST_F(StoreTest, ADetachedJobComesBackWithWhatItsPlanNeedsAndMayHaveOtherTasks) {
  JobRecord job = job_;
  job.id = 8;
  job.detached = job.is_one_task = true;
  job.source = "file";
  job.dims = {{"a=\"b\", c", "1..8"}, {"seq", "4"}};
  Store store = opened();
  store.admit_job(job);
  const JobRecord back = store.find_detached_jobs().at(0);
  EXPECT_TRUE(back.is_one_task);
  EXPECT_EQ(back.source, job.source);
  EXPECT_EQ(back.dims, job.dims);

  store.open_job(job, {{{"a", "a"}}, {{"b", "b"}}});
  store.open_job(job, {{{"c", "c"}}});
  EXPECT_EQ(query("select string_agg(task, ' ') from job_tasks where job = 8"), "c");
}

TEST_F(StoreTest, AnUpgradeKeepsJobsOfOneTaskAndWinnersThatAModelChose) {
  database_at_version(5).run(R"(
    insert into tasks values ('key', 'text');
    insert into jobs values (7, 'task', '', 0, 't', 'chip', 1, 1, 0),
                            (8, 'model', '', 4, 't', 'chip', 1, 1, 0);
    insert into winners values ('key', 't', 'chip', 3, 'chosen', '', 1, 1, now(), true, false, 0.5))");
  migrate(server_.url());
  EXPECT_EQ(query("select string_agg(name, ' ') from tunefarm.jobs where is_one_task"), "task");
  EXPECT_EQ(archive().find_best({"key"}, "t", "chip").at(0).schedule, "chosen");
}

TEST_F(StoreTest, AnUpgradeTellsWinnersFromImportsAndFromDefaultsThatWereOnlyTimed) {
  database_at_version(4).run(R"(
    insert into tasks values ('imported', ''), ('kept', ''), ('timed', '');
    insert into jobs values (7, 'name', 'program', 1, 't', 'chip', 1, 1, 0);
    insert into winners select key, 't', 'chip', 3, 'default', '', 1, 1 from tasks;
    insert into trials
    select id, 7, task, 't', 'chip', 3, schedule, '', false, 'w', 'ok', '', '{1}', '{}', 1, false
    from (values (1, 'kept', 'default'), (2, 'kept', 'rival'), (3, 'timed', 'default'))
      as given (id, task, schedule))");
  migrate(server_.url());
  EXPECT_EQ(query("select string_agg(concat_ws(' ', task, searched, imported), ', ' order by task) "
                  "from tunefarm.winners"),
            "imported t t, kept t f, timed f f");
}

TEST_F(StoreTest, BringsBackAJobThatWasSetAsideButNotOneThatWasCancelledOrIsAnothers) {
  Store store = opened();
  for (const auto& [ended, again] :
       {std::pair("set_aside", "running"), {"cancelled", "cancelled"}}) {
    store.commit({{.job = 7, .setting = kSetting, .standing = {.state = ended}}});
    EXPECT_EQ(store.admit_job(job_).state, again);
  }
  JobRecord owned = job_;
  owned.owner = "ada";
  store.admit_job(owned);
  owned.owner = "eve";
  EXPECT_THROW(store.admit_job(owned), InputError);
}

TEST_F(StoreTest, AStandbyTakesOverOnlyALapsedLeadAndTheOldLeaderCanWriteNoMore) {
  migrate(server_.url());
  Election first(server_.url(), "farm", Seconds(1000));
  const std::int64_t epoch = first.stand("first").value();
  Store old = opened(epoch);
  EXPECT_FALSE(Election(server_.url(), "farm", Seconds(1000)).stand("patient"));
  EXPECT_TRUE(Election(server_.url(), "another farm").stand("elsewhere"));

  // It is stopped in the middle of a transaction, with the fence's lock.
  Election second(server_.url(), "farm", Seconds(0));
  std::optional<std::int64_t> next;
  EXPECT_THROW(Session({server_.url(), "farm", epoch}).transact([&](Connection&) {
    next = second.stand("second");
  }),
               Unavailable);
  ASSERT_GT(next.value(), epoch);
  EXPECT_FALSE(first.renew(epoch));
  EXPECT_THROW(old.commit({winner("late", 1, "")}), Unavailable);
  EXPECT_THROW(old.commit({winner("late", 1, "")}), Fenced);
  EXPECT_EQ(query("select count(*) from winners"), "0");

  second.resign(*next);
  EXPECT_TRUE(first.stand("first again"));
}

TEST_F(StoreTest, PrunesOldTrialsButThoseThatStillMatter) {
  Batch batch = winner("best", 1, "");
  batch.trials = {{1, 7, "key", "best", "", false, "w", "ok", "", {}, {}, 0.5},
                  {2, 7, "key", "worse", "", false, "w", "ok", "", {}, {}, 2.0},
                  {3, 7, "key", "killer", "", false, "w", "crashed"}};
  batch.trials.back().set_aside = true;
  Store store = opened();
  store.commit({batch});
  EXPECT_EQ(archive().prune_trials(Seconds(0)), 0);  // Its job is running.
  batch.standing.state = "done";
  store.commit({batch});
  EXPECT_EQ(archive().prune_trials(Seconds(1000)), 0);
  EXPECT_EQ(archive().prune_trials(Seconds(0)), 1);
  EXPECT_EQ(query("select string_agg(schedule, ' ' order by id) from trials"), "best killer");
  EXPECT_EQ(archive().find_winners({"key"}).size(), 1U);
}

TEST_F(StoreTest, TakesWhateverTheMessageHandlersLetThrough) {
  migrate(server_.url());
  EXPECT_GE(play_messages(server_.url(), sample_script()), 4);
  for (int round = 0; round < 60; ++round) {
    Dice dice(round);
    std::string script = sample_script();
    for (int change = 0; change < 12; ++change) {
      script[dice.between(0, std::ssize(script) - 1)] = static_cast<char>(dice.between(0, 255));
    }
    EXPECT_NO_THROW(play_messages(server_.url(), script));
  }
}

TEST_F(StoreTest, ReconnectsAfterLosingItsConnection) {
  Store store = opened();
  query(
      "select count(pg_terminate_backend(pid, 5000)) from pg_stat_activity where pid <> "
      "pg_backend_pid() and application_name = 'tunefarm'");
  EXPECT_THROW(store.open_job(job_, tasks_), Unavailable);
  EXPECT_NO_THROW(store.open_job(job_, tasks_));
}

TEST_F(StoreTest, OpensADatabaseOfTheFirstVersionWithItsTrials) {
  database_at_version(1).run(R"(
    insert into tasks values ('key', 'text');
    insert into jobs values (7, 'name', 'program', 1, 'x86-64-v3 threads=1', 'chip', 1, 1, 0);
    insert into trials values (1, 7, 'key', 'x86-64-v3 threads=1', 'chip', 1, 'fast', '', false,
                               'w', 'ok', '', '{1}', '{}', 0.5, false))");
  const History history = opened().open_job(job_, tasks_);
  EXPECT_THAT(archive().view_job(1).value(), HasSubstr(R"("trials":1,"failures":0)"));
  ASSERT_EQ(history.trials.size(), 1);
  EXPECT_EQ(history.trials[0].versus_default, 0.5);
  EXPECT_EQ(query("select num_nulls(shared_bytes, registers, spill_bytes, driver) from trials"),
            "4");
}

TEST_F(StoreTest, RefusesADatabaseFromANewerRelease) {
  migrate(server_.url());
  query("insert into migrations values (999) returning number");
  EXPECT_THAT(complaint_of<Error>([&] { migrate(server_.url()); }),
              HasSubstr("the database is at version 999"));
}

}  // namespace
}  // namespace tunefarm::db
