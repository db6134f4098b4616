/* The C API of a model compiled by tunefarm. Each model's shared library exports all of it.
 * Link one library directly, or open several with dlopen and RTLD_LOCAL. */
#ifndef TUNEFARM_MODEL_H
#define TUNEFARM_MODEL_H

/* NOLINTBEGIN(modernize-*): this header is C. */
#include <dlpack/dlpack.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Later versions only add to this API. */
#define TUNEFARM_API_VERSION 5

typedef enum TunefarmStatus {
  TUNEFARM_OK = 0,
  TUNEFARM_BAD_ARGUMENT = 1,    /* Such as a wrong shape or type, or an index out of range. */
  TUNEFARM_UNSUPPORTED_CPU = 2, /* This CPU lacks instructions that the library uses. */
  TUNEFARM_FAILED = 3,          /* Such as running out of memory or threads. */
  TUNEFARM_NO_GPU = 4           /* No driver, no GPU, or one that is too old or small. */
} TunefarmStatus;

typedef struct TunefarmModel TunefarmModel;

/* An input or output. It lives as long as its model. */
typedef struct TunefarmTensorInfo {
  const char* name;
  DLDataType dtype;
  int32_t ndim;
  const int64_t* shape; /* -1 for an extent that changes from run to run. */
} TunefarmTensorInfo;

/* A size that may change from run to run. It lives as long as its model. */
typedef struct TunefarmDimension {
  const char* name;
  int64_t low; /* Both ends are included. */
  int64_t high;
} TunefarmDimension;

/* The TUNEFARM_API_VERSION that the library was built with. */
int32_t tunefarm_api_version(void);

/* Why this thread's last failed call failed. */
const char* tunefarm_last_error(void);

/* Packs the weights and sets *model. `threads` is how many threads one run uses, up to 1024, or 0
 * for the number that the model was compiled for. Results are the same on any number. A library
 * that was compiled for CUDA loads on the first visible GPU, and ignores `threads`. */
TunefarmStatus tunefarm_load(int32_t threads, TunefarmModel** model);

/* Loads a library that was compiled for CUDA on the visible GPU of that number. */
TunefarmStatus tunefarm_load_on_gpu(int32_t gpu, TunefarmModel** model);

/* The name of the GPU that the model is loaded on, or NULL for the CPU. */
const char* tunefarm_gpu_name(const TunefarmModel* model);

/* Frees a model that nothing is running. NULL is allowed. */
void tunefarm_unload(TunefarmModel* model);

int32_t tunefarm_threads(const TunefarmModel* model);
size_t tunefarm_input_count(const TunefarmModel* model);
size_t tunefarm_output_count(const TunefarmModel* model);

/* NULL if there is none with that index. */
const TunefarmTensorInfo* tunefarm_input(const TunefarmModel* model, size_t index);
const TunefarmTensorInfo* tunefarm_output(const TunefarmModel* model, size_t index);

/* The dimension on an axis of an input, or NULL if that axis is fixed. */
const TunefarmDimension* tunefarm_input_dimension(const TunefarmModel* model, size_t index,
                                                  int32_t axis);

/* The same for an output. It has the name that the model gives it, or else its formula, such as
 * "seq + 1". A library of version 4 lacks this function. */
const TunefarmDimension* tunefarm_output_dimension(const TunefarmModel* model, size_t index,
                                                   int32_t axis);

/* Writes to `shape` the `ndim` extents that output `index` has for these inputs, whose data it does
 * not read. */
TunefarmStatus tunefarm_output_shape(const TunefarmModel* model, const DLTensor* inputs,
                                     size_t input_count, size_t index, int64_t* shape);

/* Computes `outputs` from `inputs`, both in the model's order. The caller owns all tensors. They
 * are dense and row-major, and an output overlaps no other tensor. Each lies in CPU memory, or on
 * the model's GPU. There it comes after what is queued on the default stream, and is waited for.
 *
 * Any number of threads may run one model at once. On the CPU it keeps working in the child of a
 * fork; CUDA does not. */
TunefarmStatus tunefarm_run(TunefarmModel* model, const DLTensor* inputs, size_t input_count,
                            const DLTensor* outputs, size_t output_count);

/* The same, queued on `stream`: a CUstream or cudaStream_t of the GPU's primary context that is not
 * being captured. It returns without waiting, unless a tensor is in CPU memory or the model has
 * indices to check. */
TunefarmStatus tunefarm_run_on_stream(TunefarmModel* model, const DLTensor* inputs,
                                      size_t input_count, const DLTensor* outputs,
                                      size_t output_count, void* stream);

/* One call of a task's kernel. It lasts until its observer returns. */
typedef struct TunefarmTaskTime {
  const char* key;
  const char* text;
  const int64_t* sizes; /* The values of the text's sizes. */
  size_t size_count;
  double seconds;
} TunefarmTaskTime;

typedef void (*TunefarmObserver)(void* user, const TunefarmTaskTime* time);

/* tunefarm_run for a model on the CPU, which calls `observer` after each task. */
TunefarmStatus tunefarm_profile(TunefarmModel* model, const DLTensor* inputs, size_t input_count,
                                const DLTensor* outputs, size_t output_count,
                                TunefarmObserver observer, void* user);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*) */

#endif
