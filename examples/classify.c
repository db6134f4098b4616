/* Loads a compiled model, runs it on a made-up image, and prints the class that scores highest.
 *
 *   cc -I build/include examples/classify.c "$PWD/resnet18.so" -o classify
 *   ./classify [THREADS]
 */
#include <stdio.h>
#include <stdlib.h>
#include <tunefarm/model.h>

static size_t element_count(const TunefarmTensorInfo* info) {
  size_t count = 1;
  for (int axis = 0; axis < info->ndim; ++axis) {
    count *= (size_t)info->shape[axis];
  }
  return count;
}

/* A dense tensor in new memory, of the shape and type that the model wants. */
static DLTensor new_tensor(const TunefarmTensorInfo* info) {
  DLTensor tensor = {.data = calloc(element_count(info), info->dtype.bits / 8),
                     .device = {kDLCPU, 0},
                     .ndim = info->ndim,
                     .dtype = info->dtype,
                     .shape = (int64_t*)info->shape};
  if (tensor.data == NULL) {
    perror("error");
    exit(1);
  }
  return tensor;
}

static void check(TunefarmStatus status) {
  if (status != TUNEFARM_OK) {
    fprintf(stderr, "error: %s\n", tunefarm_last_error());
    exit(1);
  }
}

int main(int argc, char** argv) {
  TunefarmModel* model = NULL;
  check(tunefarm_load(argc > 1 ? atoi(argv[1]) : 0, &model));
  const TunefarmTensorInfo* input = tunefarm_input(model, 0);
  const TunefarmTensorInfo* output = tunefarm_output(model, 0);
  if (input == NULL || input->dtype.code != kDLFloat || output->dtype.code != kDLFloat) {
    fputs("error: this example needs a model from floats to floats\n", stderr);
    return 1;
  }

  DLTensor image = new_tensor(input);
  DLTensor result = new_tensor(output);
  float* pixels = image.data;
  for (size_t i = 0; i < element_count(input); ++i) {
    pixels[i] = (float)(i % 255) / 255;
  }
  check(tunefarm_run(model, &image, 1, &result, 1));

  const float* scores = result.data;
  size_t best = 0;
  for (size_t i = 1; i < element_count(output); ++i) {
    best = scores[i] > scores[best] ? i : best;
  }
  printf("'%s' on %d threads: class %zu scores %.4f\n", output->name, tunefarm_threads(model), best,
         scores[best]);

  free(image.data);
  free(result.data);
  tunefarm_unload(model);
  return 0;
}
