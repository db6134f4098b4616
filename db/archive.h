#pragma once

#include <optional>
#include <string>
#include <vector>

#include "db/records.h"
#include "db/session.h"

namespace tunefarm::db {

/// What people and compilers ask of the database, apart from running jobs. Its functions throw as
/// a Session does. Not thread-safe.
class Archive {
 public:
  using Keys = std::vector<std::string>;
  using Winners = std::vector<WinnerRecord>;

  explicit Archive(Mandate mandate) : session_(std::move(mandate)) {}

  /// For every target and device.
  Winners find_winners(const Keys& tasks, bool with_unsearched = false);

  /// One for each task at most. Without a `device`, the fastest that is not the emulator.
  Winners find_best(const Keys& tasks, const std::string& target, const std::string& device);

  /// Of these tasks and of others with the same reductions, on any CPU or on any GPU.
  Winners find_relatives(const std::vector<std::string>& task_texts, const std::string& target);

  /// A schedule's time over the default's, when it was last timed by any code generator.
  std::optional<double> find_score(const std::string& task, const Setting& setting,
                                   const std::string& schedule);

  /// Those of the next few tasks whose keys follow `after`. With no `tasks`, all tasks count.
  Winners export_winners(const Keys& tasks, const std::string& after);

  /// Returns how many took a place. The rest, and those that they displace, become challengers.
  std::int64_t import_winners(const Winners& winners);

  /// Deletes those that still have the same schedule, and returns how many. Their trials stay.
  std::int64_t forget_winners(const Winners& winners);

  /// The next few whose places follow `after`: about `bytes` of text, or one plan more. An empty
  /// `model` or `source` matches any.
  std::vector<PlanRecord> find_plans(const std::string& model, const std::string& source,
                                     const std::string& after, std::int64_t bytes);

  /// Returns how many took a place. None takes that of a plan that a job made.
  std::int64_t import_plans(const std::vector<PlanRecord>& plans);

  /// Returns whether there was one.
  bool forget_plan(const std::string& place);

  /// Deletes some of the trials that are older than `age`, and returns how many. Those of winners,
  /// of running jobs and of candidates that were set aside stay.
  std::int64_t prune_trials(Seconds age);

  /// The next few of a task's, after the first `skip`.
  std::vector<TrialRecord> list_trials(const std::string& task, const Setting& setting,
                                       std::int64_t skip);

  /// Keeps that blob for a while, and returns how many of its parts there are. It drops those that
  /// nothing has a use for.
  std::int64_t keep_blob(const std::string& name);
  void add_blob(const std::string& name, std::int64_t part, std::int64_t size,
                std::string_view bytes);

  /// It is empty if there is none.
  BlobPart find_blob(const std::string& name, std::int64_t part);

  void set_label(const std::string& label, const std::string& target, const std::string& device,
                 const std::string& schedule, const std::string& decisions, Milliseconds time);

  /// A shelf has each text once. They come back a few at a time, oldest first.
  void add_notes(const std::string& shelf, const std::vector<std::string>& texts);
  std::vector<std::string> find_notes(const std::string& shelf, std::int64_t skip);

  /// Cancels a job of `user`'s that no coordinator has in hand. False if it is no such job.
  bool discard_job(std::int64_t number, const std::string& user, bool is_admin);

  /// JSON objects, which docs/lookup.md describes.
  std::string view_jobs();
  std::optional<std::string> view_job(std::int64_t number);
  std::string view_keys();

  /// This farm's keys that are not revoked.
  std::vector<KeyRecord> find_keys();

  /// Does nothing if the key is known, or a key that is not revoked has its name.
  void add_key(const KeyRecord& key);

  /// False if no key ever had that name.
  bool revoke_key(const std::string& name);

 private:
  std::vector<Row> change(std::string_view sql, const Parameters& parameters);

  Session session_;
};

}  // namespace tunefarm::db
