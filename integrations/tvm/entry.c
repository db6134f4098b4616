// What TVM's code for a CPU needs of its runtime, and a way to call it on plain arrays. TENSORS
// lists a `struct tensor` for each argument, without its data.

#include <malloc.h>
#include <omp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): they are TVM's names.

struct tensor {  // As DLTensor.
  void* data;
  int32_t device_type, device_id, rank;
  uint8_t code, bits;
  uint16_t lanes;
  int64_t *shape, *strides;
  uint64_t offset;
};

struct any {  // As TVMFFIAny.
  int32_t type, padding;
  void* pointer;
};

struct team {  // As TVMParallelGroupEnv.
  void* barrier;
  int32_t tasks;
};

int __tvm_ffi_main(void* self, const struct any* arguments, int32_t count, struct any* result);

void TVMFFIErrorSetRaisedFromCStrParts(const char* kind, const char** parts, int32_t count) {
  fprintf(stderr, "%s: ", kind);
  for (int32_t i = 0; i < count; ++i) {
    fputs(parts[i] == NULL ? "" : parts[i], stderr);
  }
}

void TVMFFIErrorSetRaisedFromCStr(const char* kind, const char* message) {
  TVMFFIErrorSetRaisedFromCStrParts(kind, &message, 1);
}

static int launch(int (*task)(int, struct team*, void*), void* closure, int tasks) {
  int failures = 0;
#pragma omp parallel num_threads(tasks > 0 ? tasks : omp_get_max_threads()) reduction(| : failures)
  failures |= task(omp_get_thread_num(), &(struct team){NULL, omp_get_num_threads()}, closure);
  return failures;
}

static int barrier(int task, struct team* team) {
#pragma omp barrier
  return 0;
}

static void* allocate(int device_type, int device_id, uint64_t bytes, int code, int bits) {
  return memalign(64, bytes);
}

static int release(int device_type, int device_id, void* memory) {
  free(memory);
  return 0;
}

void* __TVMBackendParallelLaunch = launch;
void* __TVMBackendParallelBarrier = barrier;
void* __TVMBackendAllocWorkspace = allocate;
void* __TVMBackendFreeWorkspace = release;

// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

// TVM keeps its workspaces in a pool, so that a run touches no fresh page.
__attribute__((constructor)) static void keep_freed_memory(void) {
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, -1);
}

void tvm_main(void* first, ...) {
  enum { kTensorPointer = 7, kCpu = 1 };
  struct tensor tensors[] = {TENSORS};
  enum { kCount = sizeof tensors / sizeof tensors[0] };
  struct any arguments[kCount];
  va_list rest;
  va_start(rest, first);
  for (int i = 0; i < kCount; ++i) {
    tensors[i].data = i == 0 ? first : va_arg(rest, void*);
    tensors[i].device_type = kCpu;
    arguments[i] = (struct any){kTensorPointer, 0, &tensors[i]};
  }
  va_end(rest);
  if (__tvm_ffi_main(NULL, arguments, kCount, &(struct any){0}) != 0) {
    abort();
  }
}
