#include "engine/kernels/kernels.h"

#include <numeric>

#include "compiler/foreign/configurations.h"
#include "compiler/foreign/instance.h"
#include "engine/site/gpus.h"
#include "engine/site/site.h"
#include "engine/site/targets.h"
#include "engine/submission.h"
#include "engine/wording.h"
#include "protocol/blobs.h"
#include "support/advice.h"
#include "support/hash.h"
#include "support/text.h"

namespace tunefarm::engine {
namespace {

using foreign::Configuration;

constexpr std::int64_t kEndless = 1'000'000'000;

Wish wish_for(const foreign::Kernel& kernel, const Hardware& hardware) {
  const bool is_cuda = kernel.language == foreign::Kernel::Language::cuda;
  Wish wish{hardware};
  wish.target = is_cuda && wish.target.empty() ? "cuda" : wish.target;
  if (names_gpu(wish.target) != is_cuda) {
    throw InputError("{} is for a {}, and {} is not", kernel.name, is_cuda ? "GPU" : "CPU",
                     advice::option("target", wish.target));
  }
  return wish;
}

/// A line to a farm that has the kernel's data, and workers for it.
struct Venue {
  Venue(Site& site, const UserKernel& user, const Hardware& hardware, const std::stop_token& stop) {
    foreign::compiler_options(user.kernel);  // No builder should be the first to refuse one.
    const Wish wish = wish_for(user.kernel, hardware);
    connection = site.connect_for_job(site.endpoint().empty() ? crew_for(wish) : Crew(), stop);
    target = site.endpoint().empty() ? local_target(wish) : target_at(connection->client(), wish);
    for (const auto& [name, bytes] : user.blobs) {
      send_blob(name, bytes, call);
    }
  }

  std::unique_ptr<Connection> connection;
  Target target;
  FarmCall call = [this](const wire::Envelope& request) {
    return connection->client().call(request);
  };
};

std::string kernel_progress(const wire::JobStatus& status, Seconds elapsed) {
  const Milliseconds best(status.tasks().empty() ? 0 : status.tasks(0).best_ms());
  return fmt::format("{:.0f} s, {}{}, {}", elapsed.count(), counted(status.trials(), "trial"),
                     status.failures() > 0 ? fmt::format(", {} failed", status.failures()) : "",
                     !status.note().empty()
                         ? status.note()
                         : (best.count() > 0 ? fmt::format("the best takes {} ms", time_text(best))
                                             : "timing the first"));
}

KernelTrial trial_from(const wire::Trials::Trial& stored, const foreign::Kernel& kernel,
                       Milliseconds default_time) {
  KernelTrial trial{.configuration = parse_configuration(kernel, stored.schedule()),
                    .outcome = stored.outcome(),
                    .reason = stored.reason(),
                    .time = default_time * stored.versus_default(),
                    .build_time = Seconds(stored.build_seconds()),
                    .timestamp = stored.recorded_at()};
  const double mean = std::reduce(stored.samples_ms().begin(), stored.samples_ms().end()) /
                      stored.samples_ms_size();
  for (const double sample : stored.samples_ms()) {
    trial.samples.push_back(trial.time * (sample / mean));
  }
  return trial;
}

void collect_trials(Client& farm, const foreign::Kernel& kernel, TunedKernel& tuned) {
  wire::Winner winner;
  for (const wire::Winner& stored : farm.look_up({tuned.key})) {
    winner = stored.target() == tuned.target && stored.device() == tuned.device ? stored : winner;
  }
  wire::Envelope request;
  wire::FindTrials& page = *request.mutable_find_trials();
  page.set_key(tuned.key);
  page.set_target(tuned.target);
  page.set_device(tuned.device);
  std::map<std::string, std::size_t> places;
  for (wire::Envelope answer; (answer = farm.call(request)).trials().trials_size() > 0;) {
    for (const wire::Trials::Trial& stored : answer.trials().trials()) {
      const auto [place, is_first] = places.emplace(stored.schedule(), places.size());
      tuned.trials.resize(places.size());
      KernelTrial& trial = tuned.trials[place->second];
      trial = trial_from(stored, kernel, Milliseconds(winner.default_ms()));
      trial.is_own = stored.job() == tuned.job;
    }
    page.set_skip(page.skip() + answer.trials().trials_size());
  }
  if (const auto place = places.find(winner.schedule());
      place != places.end() && tuned.trials[place->second].time.count() > 0) {
    tuned.winner = place->second;
  }
}

std::optional<wire::Winner> best_at(Site& site, const std::string& name, const Wish& wish) {
  if (!site.has_records()) {
    return std::nullopt;
  }
  const auto farm = site.connect();
  const Target target = site.endpoint().empty()
                            ? local_target(wish)
                            : target_at(farm->client(), wish, farm->client().look_up({name}));
  const bool is_here =
      site.endpoint().empty() && target.gpu && wish.device.empty() && wish.target == "cuda";
  wire::Envelope request;
  request.mutable_best()->add_keys(printable(name));
  request.mutable_best()->set_target(target.text());
  request.mutable_best()->set_device(printable(is_here ? local_gpus("")[0].name : wish.device));
  const wire::Envelope answer = farm->client().call(request);
  return answer.winners().winners().empty() ? std::nullopt
                                            : std::optional(answer.winners().winners(0));
}

}  // namespace

std::optional<std::int64_t> count_configurations(const foreign::Kernel& kernel) {
  return foreign::Configurations(kernel).count();
}

TunedKernel tune_kernel(Site& site, const UserKernel& user, const TuneSettings& settings,
                        const Observer& observer, const std::vector<Configuration>& offered) {
  const auto started = Clock::now();
  const foreign::Kernel& kernel = user.kernel;
  std::string program = to_text(kernel);
  TunedKernel tuned{
      .key = content_hash(program),
      .configurations = kernel.object.empty() ? count_configurations(kernel) : std::ssize(offered)};
  for (const Configuration& configuration : offered) {
    program += to_text(kernel, configuration);
  }
  // With all to be tried, there is nothing to learn, and no limit should end it before they are.
  const std::int64_t all = tuned.configurations.value_or(kEndless);
  const std::int64_t most = settings.trials > 0 ? std::min(settings.trials, all) : all;
  TuneSettings limited = settings;
  limited.trials = most < all ? most : std::min(2 * all, kEndless);
  limited.no_learning |= most == all && settings.budget.count() == 0;
  const Venue venue(site, user, settings.hardware, observer.stop);
  wire::Submit job = job_with(venue.target, limited);
  job.set_name(job.name().empty() ? kernel.label() : job.name());
  job.set_program(program);
  const wire::JobStatus status =
      venue.connection->client().run_job(std::move(job), [&](const wire::JobStatus& now) {
        const Seconds elapsed = Clock::now() - started;
        const double by_time = settings.budget.count() > 0 ? elapsed / settings.budget : 0;
        observer.on_progress(
            {std::min(std::max(by_time, real(now.trials() + now.failures()) / real(most)), 1.0),
             kernel_progress(now, elapsed)});
        return !observer.stop.stop_requested();
      });
  if (status.state() != wire::JobStatus::DONE && !observer.stop.stop_requested()) {
    throw Error("job {} did not finish: {}", status.number(), status.note());
  }
  tuned.job = status.number();
  tuned.target = venue.target.text();
  tuned.device = status.device();
  tuned.emulated = is_emulator(status.device());
  tuned.interrupted = status.state() == wire::JobStatus::CANCELLED;
  collect_trials(venue.connection->client(), kernel, tuned);
  tuned.note = status.tasks().empty() || status.tasks(0).note().empty() ? status.note()
                                                                        : status.tasks(0).note();
  tuned.elapsed = Clock::now() - started;
  return tuned;
}

void set_label(Site& site, const foreign::Kernel& kernel, const std::string& target,
               const std::string& device, const KernelTrial& chosen) {
  wire::Envelope request;
  wire::Winner& label = *request.mutable_set_label();
  label.set_key(kernel.label());
  label.set_target(target);
  label.set_device(device);
  label.set_schedule(to_text(kernel, chosen.configuration));
  label.set_decisions(printable(decisions_text(kernel, chosen.configuration)));
  label.set_best_ms(chosen.time.count());
  site.connect()->client().call(request);
}

std::string decisions_text(const foreign::Kernel& kernel, const Configuration& configuration) {
  std::vector<std::string> words;
  for (const foreign::Datum& value : configuration) {
    words.push_back(kernel.parameters.at(words.size()).name + "=" + value.literal());
  }
  return join(words, " ");
}

std::optional<KernelTrial> find_best(Site& site, const foreign::Kernel& kernel,
                                     const Hardware& hardware) {
  const std::optional<wire::Winner> winner =
      best_at(site, content_hash(to_text(kernel)), wish_for(kernel, hardware));
  if (!winner) {
    return std::nullopt;
  }
  return KernelTrial{parse_configuration(kernel, winner->schedule()), "ok", "",
                     Milliseconds(winner->best_ms())};
}

std::optional<std::string> find_best(Site& site, const std::string& name,
                                     const Hardware& hardware) {
  const std::optional<wire::Winner> winner = best_at(site, name, {hardware});
  return winner ? std::optional(winner->schedule()) : std::nullopt;
}

std::vector<KernelRun> run_kernel(Site& site, const UserKernel& user,
                                  const std::vector<Configuration>& configurations,
                                  const Hardware& hardware, const Observer& observer) {
  const Venue venue(site, user, hardware, observer.stop);
  const std::vector<std::string> blobs = user.kernel.blobs();
  wire::Check request;
  request.set_target(venue.target.text());
  request.set_device(printable(hardware.device));
  for (const Configuration& configuration : configurations) {
    wire::Check::Case& one = *request.add_cases();
    one.set_task(to_text(user.kernel));
    one.set_schedule(to_text(user.kernel, configuration));
    one.set_object(user.kernel.object_of(configuration).value_or(""));
    one.mutable_blobs()->Add(blobs.begin(), blobs.end());
  }
  const wire::Verdicts verdicts = venue.connection->client().check(std::move(request));
  std::vector<KernelRun> runs;
  for (int i = 0; i < verdicts.outputs_size(); ++i) {
    KernelRun& run = runs.emplace_back(verdicts.objections(i));
    for (const std::string& name : verdicts.outputs(i).blobs()) {
      run.outputs.push_back(name.empty() ? std::nullopt
                                         : std::optional(fetch_blob(name, venue.call)));
    }
  }
  return runs;
}

void add_notes(Site& site, const std::string& shelf, const std::vector<std::string>& texts) {
  wire::Envelope request;
  request.mutable_add_notes()->set_shelf(printable(shelf));
  request.mutable_add_notes()->mutable_texts()->Add(texts.begin(), texts.end());
  site.connect()->client().call(request);
}

std::vector<std::string> find_notes(Site& site, const std::string& shelf) {
  const auto farm = site.connect();
  wire::Envelope request;
  request.mutable_find_notes()->set_shelf(printable(shelf));
  std::vector<std::string> texts;
  for (wire::Envelope answer; (answer = farm->client().call(request)).notes().texts_size() > 0;) {
    texts.insert(texts.end(), answer.notes().texts().begin(), answer.notes().texts().end());
    request.mutable_find_notes()->set_skip(std::ssize(texts));
  }
  return texts;
}

}  // namespace tunefarm::engine
