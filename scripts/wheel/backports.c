/* What the wheel's binaries call, and glibc 2.28 lacks. If packing finds a C function undefined, it
 * belongs here. */
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <malloc.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

typedef int Main(int, char**, char**);
typedef void Constructor(int, char**, char**);
typedef int Start(Main*, int, char**, Constructor*, void (*)(void), void (*)(void), void*);

static void construct_program(int count, char** arguments, char** environment) {
  struct link_map* program = NULL;
  dlinfo(dlopen(NULL, RTLD_LAZY), RTLD_DI_LINKMAP, &program);
  ElfW(Addr) values[DT_NUM] = {0};
  for (const ElfW(Dyn)* entry = program->l_ld; entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag < DT_NUM) {
      values[entry->d_tag] = entry->d_un.d_ptr;
    }
  }
  if (values[DT_INIT] != 0) {
    ((Constructor*)(program->l_addr + values[DT_INIT]))(count, arguments, environment);
  }
  Constructor** constructors = (Constructor**)(program->l_addr + values[DT_INIT_ARRAY]);
  for (size_t i = 0; i < values[DT_INIT_ARRAYSZ] / sizeof *constructors; ++i) {
    constructors[i](count, arguments, environment);
  }
}

/* Since glibc 2.34 a program passes no `construct`, and leaves that work to the library. */
int __libc_start_main(Main* main, int count, char** arguments, Constructor* construct,
                      void (*finish)(void), void (*finish_loader)(void), void* stack_end) {
  Start* start = (Start*)dlvsym(RTLD_NEXT, "__libc_start_main", "GLIBC_2.2.5");
  return start(main, count, arguments, construct != NULL ? construct : construct_program, finish,
               finish_loader, stack_end);
}

char __libc_single_threaded = 0;

int fstatat(int folder, const char* path, struct stat* status, int flags) {
  return (int)syscall(SYS_newfstatat, folder, path, status, flags);
}

int stat(const char* path, struct stat* status) {
  return fstatat(AT_FDCWD, path, status, 0);
}

int lstat(const char* path, struct stat* status) {
  return fstatat(AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW);
}

int fstat(int file, struct stat* status) {
  return (int)syscall(SYS_fstat, file, status);
}

int stat64(const char*, struct stat64*) __attribute__((alias("stat")));
int lstat64(const char*, struct stat64*) __attribute__((alias("lstat")));
int fstat64(int, struct stat64*) __attribute__((alias("fstat")));

/* Linux has close_range from 5.9 on. The limit on open files may be a billion. */
void closefrom(int first) {
  if (syscall(SYS_close_range, first, ~0U, 0) == 0) {
    return;
  }
  DIR* files = opendir("/proc/self/fd");
  if (files == NULL) {
    abort(); /* As glibc does: a sandbox must not inherit them. */
  }
  for (const struct dirent* entry = readdir(files); entry != NULL; entry = readdir(files)) {
    const int file = (int)strtol(entry->d_name, NULL, 10);
    if (entry->d_name[0] != '.' && file >= first && file != dirfd(files)) {
      close(file);
    }
  }
  closedir(files);
}

/* An older glibc waits only by the wall clock. The C++ library then reads its own clock again. */
int pthread_cond_clockwait(pthread_cond_t* condition, pthread_mutex_t* mutex, clockid_t clock,
                           const struct timespec* deadline) {
  enum { kSecond = 1000000000 };
  struct timespec now;
  struct timespec wall;
  clock_gettime(clock, &now);
  clock_gettime(CLOCK_REALTIME, &wall);
  const long nanoseconds = wall.tv_nsec + deadline->tv_nsec - now.tv_nsec + kSecond;
  wall.tv_sec += deadline->tv_sec - now.tv_sec + nanoseconds / kSecond - 1;
  wall.tv_nsec = nanoseconds % kSecond;
  return pthread_cond_timedwait(condition, mutex, &wall);
}

uint32_t arc4random(void) {
  uint32_t value = 0;
  while (getrandom(&value, sizeof value, 0) != sizeof value) {
    if (errno != EINTR) {
      abort();
    }
  }
  return value;
}

/* LLVM reads only the bytes in use, for its timers. */
struct mallinfo2 mallinfo2(void) {
  return (struct mallinfo2){.uordblks = (unsigned)mallinfo().uordblks};
}
