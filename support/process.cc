#include "support/process.h"

#include <fcntl.h>
#include <grp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstring>
#include <thread>

#include "support/error.h"
#include "support/text.h"

namespace tunefarm {
namespace {

std::atomic<int> received_signal = 0;

bool redirect(const Command& command) {
  const int nothing = ::open("/dev/null", O_RDONLY | O_CLOEXEC);
  if (nothing < 0 || ::dup2(nothing, STDIN_FILENO) < 0) {
    return false;
  }
  if (command.output >= 0 &&
      (::dup2(command.output, STDOUT_FILENO) < 0 || ::dup2(command.output, STDERR_FILENO) < 0)) {
    return false;
  }
  return std::ranges::all_of(command.inherited,
                             [](int fd) { return ::fcntl(fd, F_SETFD, 0) == 0; });
}

bool confine(const Command& command) {
  const rlimit no_core{0, 0};
  const auto bytes = static_cast<rlim_t>(command.memory_limit);
  const rlimit memory{bytes, bytes};
  if (bytes > 0) {
    ::setrlimit(RLIMIT_CORE, &no_core);
    ::setrlimit(RLIMIT_DATA, &memory);  // Fails only if the limit in force is lower already.
  }
  if (const auto& account = command.account) {
    return ::chdir("/") == 0 && ::setgroups(0, nullptr) == 0 && ::setgid(account->group) == 0 &&
           ::setuid(account->user) == 0;
  }
  return true;
}

/// Runs between fork and exec, where only system calls are safe. Returns only on failure.
void become(const Command& command, char* const* arguments, char* const* variables, pid_t parent) {
  ::setsid();
  ::signal(command.orphan_signal, SIG_DFL);  // A script's background jobs ignore SIGQUIT.
  if (command.ignores_sigterm) {
    ::signal(SIGTERM, SIG_IGN);
  }
  // Changing user clears the orphan signal, so it is set last.
  if (redirect(command) && confine(command) &&
      ::prctl(PR_SET_PDEATHSIG, command.orphan_signal) == 0 && ::getppid() == parent) {
    ::execve(command.program.c_str(), arguments, variables);
  }
}

std::vector<char*> null_terminated(const std::vector<std::string>& texts) {
  std::vector<char*> pointers(texts.size() + 1);
  std::ranges::transform(texts, pointers.begin(),
                         [](const std::string& text) { return const_cast<char*>(text.c_str()); });
  return pointers;
}

}  // namespace

std::vector<std::string> own_environment() {
  std::vector<std::string> variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    variables.emplace_back(*entry);
  }
  return variables;
}

Process::Process(const Command& command) {
  const std::string& name = command.shown_as.empty() ? command.program.native() : command.shown_as;
  std::vector<char*> arguments = null_terminated(command.arguments);
  arguments.insert(arguments.begin(), const_cast<char*>(name.c_str()));
  const std::vector<char*> variables = null_terminated(command.environment);

  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) {
    throw Error("cannot start {}: {}", command.program.string(), errno_text(errno));
  }
  const Descriptor failure_in(ends[0]);
  Descriptor failure_out(ends[1]);
  const pid_t parent = ::getpid();
  id_ = ::fork();
  int code = errno;
  if (id_ == 0) {
    become(command, arguments.data(), variables.data(), parent);
    code = errno;
    ::_exit(::write(failure_out.get(), &code, sizeof code) < 0 ? 126 : 127);
  }
  failure_out = Descriptor();
  if (id_ < 0 || TEMP_FAILURE_RETRY(::read(failure_in.get(), &code, sizeof code)) > 0) {
    if (id_ > 0) {
      stop(SIGKILL, Seconds(0));
    }
    throw Error("cannot start {}: {}", command.program.string(), errno_text(code));
  }
}

Process::~Process() {
  stop(SIGKILL, Seconds(0));
}

bool Process::ended(Seconds patience) {
  const auto deadline = Clock::now() + patience;
  while (!status_) {
    int status = 0;
    if (::waitpid(id_, &status, WNOHANG) != 0) {
      status_ = status;
    } else if (Clock::now() >= deadline) {
      return false;
    } else {
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
    }
  }
  return true;
}

void Process::signal(int number) {
  if (!ended()) {
    ::kill(id_, number);
  }
}

void Process::stop(int number, Seconds patience) {
  signal(number);
  if (!ended(patience)) {
    ::kill(id_, SIGKILL);
    int status = 0;
    TEMP_FAILURE_RETRY(::waitpid(id_, &status, 0));
    status_ = status;
  }
}

bool Process::exited_with(int status) const {
  const int found = status_.value_or(0);
  return WIFEXITED(found) && WEXITSTATUS(found) == status;
}

bool Process::died_of(int signal) const {
  const int status = status_.value_or(0);
  return WIFSIGNALED(status) && WTERMSIG(status) == signal;
}

std::string Process::describe_end() const {
  const int status = status_.value_or(0);
  if (WIFSIGNALED(status)) {
    return fmt::format("died of signal {} ({})", WTERMSIG(status), ::strsignal(WTERMSIG(status)));
  }
  return fmt::format("exited with status {}", WEXITSTATUS(status));
}

bool RestartLimit::allow() {
  const Clock::time_point now = Clock::now();
  std::erase_if(recent_, [&](Clock::time_point then) { return now - then > Seconds(10); });
  recent_.push_back(now);
  return recent_.size() < 5;
}

Descriptor open_log(const Path& path) {
  constexpr std::uintmax_t kMaxBytes = 4 << 20;
  make_folder(path.parent_path());
  std::error_code missing;
  const bool is_long = std::filesystem::file_size(path, missing) > kMaxBytes;
  Descriptor log =
      open_file(path, O_RDWR | O_CREAT | O_APPEND | O_NOFOLLOW | (is_long ? O_TRUNC : 0));
  give_to_folder_owner(path.parent_path());
  give_to_folder_owner(path);
  return log;
}

std::string last_lines(const Descriptor& output) {
  constexpr off_t kBytes = 2000;
  constexpr std::ptrdiff_t kLines = 4;
  std::string tail(kBytes, '\0');
  const off_t start = std::max<off_t>(::lseek(output.get(), 0, SEEK_END) - kBytes, 0);
  tail.resize(std::max<ssize_t>(::pread(output.get(), tail.data(), kBytes, start), 0));
  std::vector<std::string> lines = split_text(printable(tail), "\n");
  lines.erase(lines.begin(), lines.end() - std::min(std::ssize(lines), kLines));
  return join(lines, "\n", [](const std::string& line) { return "  " + line; });
}

std::vector<Path> folders_on_path() {
  const char* path = std::getenv("PATH");
  const std::vector<std::string> folders = split_text(path == nullptr ? "" : path, ":");
  return {folders.begin(), folders.end()};
}

std::optional<Path> find_program(const std::string& name, const std::vector<Path>& folders) {
  for (const Path& folder : folders) {
    if (::access((folder / name).c_str(), X_OK) == 0) {
      return std::filesystem::absolute(folder / name);
    }
  }
  return std::nullopt;
}

Path own_program() {
  return std::filesystem::read_symlink("/proc/self/exe");
}

void catch_stop_signals() {
  struct sigaction action{};
  action.sa_handler = [](int signal) { received_signal = signal; };
  action.sa_flags = SA_RESETHAND | SA_RESTART;
  ::sigaction(SIGINT, &action, nullptr);
  action.sa_flags = SA_RESTART;
  ::sigaction(SIGTERM, &action, nullptr);
  struct sigaction hangup{};
  ::sigaction(SIGHUP, nullptr, &hangup);
  if (hangup.sa_handler != SIG_IGN) {  // Under nohup it stays ignored.
    ::sigaction(SIGHUP, &action, nullptr);
  }
}

int stop_signal() {
  return received_signal;
}

}  // namespace tunefarm
