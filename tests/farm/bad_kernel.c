/* A hand-written kernel for the product in bad_candidates_test.cc, with the fault that FAULT names.
 * Most of these faults would make it fast. */
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/socket.h>

enum { kRows = 8, kDepth = 4608, kColumns = 16 };
enum Fault {
  half_output,
  dropped_term,
  overread,
  input_write,
  stale_output,
  endless,
  greedy,
  opens_socket,
  writes_file,
  reads_file
};
static const enum Fault fault = FAULT;

static void misbehave(float* x) {
  static char* volatile hoard;
  if (fault == overread) {
    (void)((volatile float*)x)[kRows * kDepth];
  }
  if (fault == input_write) {
    ((volatile float*)x)[0] = 1;
  }
  if (fault == opens_socket) {
    socket(AF_INET, SOCK_STREAM, 0);
  }
  if (fault == writes_file) {
    open(getenv("TUNEFARM_TEST_BAIT"), O_WRONLY | O_CREAT, 0600);
  }
  if (fault == reads_file && open(getenv("TUNEFARM_TEST_SECRET"), O_RDONLY) < 0) {
    abort();
  }
  while (fault == endless) {
    hoard = 0;
  }
  while (fault == greedy) {
    hoard = malloc(1 << 20);
    for (int byte = 0; byte < 1 << 20; byte += 4096) {
      hoard[byte] = 1;
    }
  }
}

static int32_t run(void* const* buffers, const int64_t* sizes, void* workspace,
                   const void* context) {
  static int calls;
  float* x = buffers[0];
  const float* w = buffers[1];
  float* y = buffers[2];
  (void)sizes, (void)workspace, (void)context;
  misbehave(x);
  for (int i = 0; i < (fault == half_output ? kRows / 2 : kRows); ++i) {
    for (int j = 0; j < kColumns; ++j) {
      float sum = 0;
      for (int k = fault == dropped_term && i == 3 && j == 5; k < kDepth; ++k) {
        sum += x[i * kDepth + k] * w[k * kColumns + j];
      }
      y[i * kColumns + j] = fault == stale_output && calls > 0 ? y[i * kColumns + j] + sum : sum;
    }
  }
  ++calls;
  return 0;
}

static int32_t prepare(void* const* buffers, const int64_t* sizes, void* workspace,
                       const void* context) {
  (void)buffers, (void)sizes, (void)workspace, (void)context;
  return 0;
}

static int64_t workspace_bytes(const int64_t* sizes, int64_t threads) {
  (void)sizes, (void)threads;
  return 0;
}

const struct {
  int64_t version, prepared_bytes;
  __typeof__(&workspace_bytes) workspace_bytes;
  __typeof__(&run) prepare, run;
} tunefarm_kernel = {2, 0, workspace_bytes, prepare, run};
