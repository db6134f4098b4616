// The library, through its public headers alone.

#include <tunefarm/tunefarm.h>
#include <unistd.h>

#include <csignal>
#include <fstream>

#include "tests/testing.h"

namespace tunefarm {
namespace {

using testing::Each;
using testing::Field;

class Engine : public testing::Test {
 protected:
  /// Each result is the sum of a row of 64, times `factor`.
  Path row_sums(int factor, const std::string& size = "") const {
    Path path = folder_ / fmt::format("times{}.task", factor);
    std::ofstream(path) << fmt::format(
        "task 1\n{}input x: float32[{}, 64]\ny[i < {}] = sum(k < 64) x[i, k] * {}.0\noutput y\n",
        size.empty() ? "" : "size rows = " + size + "\n", size.empty() ? "256" : "rows",
        size.empty() ? "256" : "rows", factor);
    return path;
  }

  static std::vector<float> run_on_ones(const Executable& executable) {
    Array input = Array::zeros(executable.inputs()[0].type, executable.inputs()[0].shape);
    std::ranges::fill(input.elements<float>(), 1.0F);
    Array output = executable.run({input.view()}).at(0);
    return {output.elements<float>().begin(), output.elements<float>().end()};
  }

  Farm private_farm() const { return Farm({.state = folder_ / "state"}); }

  TemporaryFolder folder_;
};

/// The environment, and what becomes of each signal.
std::string state_of_process() {
  std::string state;
  for (char** variable = environ; *variable != nullptr; ++variable) {
    state += fmt::format("{}\n", *variable);
  }
  for (int signal = 1; signal < 32; ++signal) {
    struct sigaction action{};
    ::sigaction(signal, nullptr, &action);
    state += fmt::format("{}: {}\n", signal, reinterpret_cast<void*>(action.sa_handler));
  }
  return state;
}

TEST_F(Engine, TwoThreadsTuneAndCompileAtOnceAndLeaveTheProcessAsItWas) {
  ::setenv("PGHOSTADDR", "127.0.0.2", 1);
  ::setenv("PGSERVICE", "another", 1);
  const std::string before = state_of_process();
  testing::internal::CaptureStdout();
  testing::internal::CaptureStderr();
  {
    const Farm farm = private_farm();
    const auto work = [&](int factor) {
      return farm.compile(farm.tune(Model(row_sums(factor)), {.trials = 4}), {.strict = true});
    };
    std::future<Compiled> other = std::async(std::launch::async, work, 2);
    EXPECT_THAT(run_on_ones(work(3).executable), Each(192));
    EXPECT_THAT(run_on_ones(other.get().executable), Each(128));
  }
  EXPECT_EQ(testing::internal::GetCapturedStdout() + testing::internal::GetCapturedStderr(), "");
  EXPECT_EQ(state_of_process(), before);
}

TEST_F(Engine, AJobOutlivesItsFarmAndTheThreadThatSubmittedIt) {
  const Model model(row_sums(2));
  const Job job = std::async(std::launch::async, [&] {
                    const Farm farm = private_farm();
                    return farm.submit(model, {.trials = 3});
                  }).get();
  EXPECT_THAT(job.wait().tasks, Each(Field(&TunedTask::tuned, true)));
  EXPECT_TRUE(job.is_done());
  EXPECT_EQ(private_farm().plan(model).tasks.at(0).source, Source::tuned);
}

TEST_F(Engine, AStopEndsAJobWithWhatItHasAndACompileWithAnError) {
  std::ofstream(folder_ / "product.task")
      << "task 1\ninput a: float32[96, 512]\nconstant b: float32[512, 384]\n"
         "c[i < 96, j < 384] = sum(k < 512) a[i, k] * b[k, j]\noutput c\n";
  const Model model(folder_ / "product.task");
  const Farm farm = private_farm();
  std::stop_source source;
  const Observer observer{.on_progress = [&](const Progress&) { source.request_stop(); },
                          .stop = source.get_token()};
  EXPECT_TRUE(farm.tune(model, {.trials = 1'000'000}, observer).interrupted);
  const Path output = folder_ / "never.so";
  EXPECT_THAT(complaint_of<Error>([&] { farm.compile(model, {.output = output}, observer); }),
              HasSubstr("stopped"));
  EXPECT_FALSE(exists(output));

  Job job = farm.submit(model, {.trials = 1'000'000});
  job.cancel();
  EXPECT_TRUE(job.wait().interrupted);
}

TEST_F(Engine, ALibraryForAnotherMachineIsSavedWithoutBeingLoaded) {
  const Model model(row_sums(2));
  const CompileSettings settings{.hardware = {"cuda:sm_80"}, .output = folder_ / "written.so"};
  const Compiled written = private_farm().compile(model, settings);
  private_farm().compile(model, {settings.hardware}).executable.save(folder_ / "saved.so");
  const auto bytes_of = [](const Path& path) {
    return (std::ostringstream() << std::ifstream(path).rdbuf()).str();
  };
  EXPECT_GT(file_size(settings.output), 0U);
  EXPECT_TRUE(bytes_of(settings.output) == bytes_of(folder_ / "saved.so"));
}

TEST_F(Engine, AnErrorAdvisesInTheTermsOfTheSettings) {
  const auto read = [&] { Model(row_sums(2, "1..8"), {.dims = {{"rows", "9..2"}}}); };
  EXPECT_THAT(complaint_of<InputError>(read), HasSubstr(R"(.dims = {{"rows", "9..2"}}: )"));
}

}  // namespace
}  // namespace tunefarm
