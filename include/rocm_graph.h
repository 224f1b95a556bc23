/* Runs packages that `rocm-graph compile` wrote, on the caller's device memory and stream.
 *
 * A function that returns a status gives 0 on success; one that returns a pointer gives null on
 * failure. `rocm_graph_last_error` then says why.
 *
 * Any number of threads may use a session at once. Its code and weights are on the GPU once, and
 * each stream with runs in flight gets working memory of its own, so runs may overlap.
 *
 * Later versions only add functions: no signature or structure here will change. */
#ifndef ROCM_GRAPH_H
#define ROCM_GRAPH_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct rocm_graph_session rocm_graph_session;

/* Its pointers live as long as the session. */
typedef struct rocm_graph_tensor {
  const char *name;
  /* NumPy's name for the element type, such as "float32", "int64" or "bool"; or that of ml_dtypes,
   * such as "bfloat16" or "int4". Elements of fewer than 8 bits are packed, lowest bits first. */
  const char *type;
  /* The largest, if it varies. */
  const int64_t *shape;
  int64_t rank;
  /* A buffer of this size suits every run. */
  int64_t bytes;
} rocm_graph_tensor;

/* A size that each run chooses, from `--dim NAME=MIN..MAX`. */
typedef struct rocm_graph_range {
  const char *name;
  int64_t min, max;
} rocm_graph_range;

/* How an input or an output lies in its buffer, at given sizes. */
typedef struct rocm_graph_layout {
  /* Set these first: each to room for `rank` numbers, or to null. Strides count elements. They are
   * those of a dense row-major tensor, unless the buffer is shared. */
  int64_t *shape, *strides;
  /* What the buffer must hold. */
  int64_t bytes;
  /* The output that must be given the same buffer as this input, or the reverse; else -1. */
  int32_t shared_with;
  /* Whether data decides the shape. Then this is the largest; see `rocm_graph_output_shape`. */
  int32_t depends_on_data;
} rocm_graph_layout;

/* ---- Loading ---- */

/* Loads a package on GPU number `device`, in its primary context, and runs its preparation. No
 * GPU is an error, and so is a package with no code for this one. */
rocm_graph_session *rocm_graph_load(const char *path, int device);

/* Loads a package on the CPU emulator, which is slow and for checking. Its "device" memory is the
 * host's, and it ignores streams. `compiler` is the `rocm-graph` program that builds the kernels
 * (null: the one on PATH); `target` picks whose (null: the package's first). */
rocm_graph_session *rocm_graph_load_emulated(const char *path, const char *target,
                                             const char *compiler);

/* Waits for the GPU. No other call on the session may be under way. Null is ignored. */
void rocm_graph_free(rocm_graph_session *session);

/* The `--target` that suits GPU number `device`, such as "gfx942". It lives as long as the
 * process. */
const char *rocm_graph_gpu_target(int device);

/* The target whose code the session runs. */
const char *rocm_graph_target(const rocm_graph_session *session);

/* The GPU time that the one-off work on weights took at load. */
double rocm_graph_prepare_microseconds(const rocm_graph_session *session);

/* ---- Inputs, outputs and sizes ---- */

int rocm_graph_input_count(const rocm_graph_session *session);
int rocm_graph_output_count(const rocm_graph_session *session);
int rocm_graph_input(const rocm_graph_session *session, int index, rocm_graph_tensor *tensor);
int rocm_graph_output(const rocm_graph_session *session, int index, rocm_graph_tensor *tensor);

/* Every `sizes` below holds one value per range, in this order. With no ranges it may be null. */
int rocm_graph_range_count(const rocm_graph_session *session);
int rocm_graph_range_at(const rocm_graph_session *session, int index, rocm_graph_range *range);

/* Writes the sizes at which the inputs have `shapes`: one array of `rank` numbers per input. Fails
 * if there are none. */
int rocm_graph_find_sizes(const rocm_graph_session *session, const int64_t *const *shapes,
                          int64_t *sizes);

int rocm_graph_input_layout(const rocm_graph_session *session, const int64_t *sizes, int index,
                            rocm_graph_layout *layout);
int rocm_graph_output_layout(const rocm_graph_session *session, const int64_t *sizes, int index,
                             rocm_graph_layout *layout);

/* ---- Running ---- */

/* Queues one run on `stream` (a hipStream_t or CUstream; null is the default stream) and returns
 * without waiting. `inputs` and `outputs` hold one device pointer per tensor, aligned to 16 bytes.
 * No output may overlap another buffer, but for the input that it is `shared_with`. Reusing
 * pointers is fastest. A model whose branches or loops depend on data does wait for each such
 * decision. Such a model cannot be captured in a graph, nor can one whose shapes depend on data.
 * Captured runs share working memory: wait for earlier runs, then replay one at a time. */
int rocm_graph_run(rocm_graph_session *session, void *stream, const void *const *inputs,
                   void *const *outputs);

/* The same, for a package with ranges. */
int rocm_graph_run_sized(rocm_graph_session *session, void *stream, const int64_t *sizes,
                         const void *const *inputs, void *const *outputs);

/* Waits for `stream`. Fails if a run on it since the last wait met an index that was out of range,
 * or a size past its bound. */
int rocm_graph_wait(rocm_graph_session *session, void *stream);

/* For callers that never wait: the device address of the 16 bytes that the runs in flight on
 * `stream` make non-zero on such a fault, until the next wait. Null if the model has none. */
const void *rocm_graph_fault_flags(rocm_graph_session *session, void *stream);

/* Writes the `rank` sizes that an output had in the last run that this thread waited for (or any
 * thread, if this one has not). Unless its buffer is shared, its elements lie row-major at that
 * shape, at the start of the buffer. */
int rocm_graph_output_shape(const rocm_graph_session *session, int index, int64_t *shape);

/* ---- Replaceable weights: initializers that the model also lists as inputs ---- */

int rocm_graph_weight_count(const rocm_graph_session *session);
int rocm_graph_weight(const rocm_graph_session *session, int index, rocm_graph_tensor *tensor);

/* Copies each weight from host memory, keeping those whose pointer is null, and prepares again.
 * Runs that were queued before see the old weights, and later ones the new. */
int rocm_graph_replace_weights(rocm_graph_session *session, const void *const *weights);

/* ---- Device memory, for programs that do not call HIP themselves ---- */

/* It lives until it is deallocated, or the session is freed. */
void *rocm_graph_allocate(rocm_graph_session *session, int64_t bytes);
int rocm_graph_deallocate(rocm_graph_session *session, void *memory);

/* Each copy follows the work on `stream`, and is complete on return. */
int rocm_graph_upload(rocm_graph_session *session, void *stream, void *device, const void *host,
                      int64_t bytes);
int rocm_graph_download(rocm_graph_session *session, void *stream, void *host, const void *device,
                        int64_t bytes);

/* ---- Errors ---- */

/* The calling thread's last failure. It stays valid until that thread's next one. */
const char *rocm_graph_last_error(void);

/* The library's version, such as "0.1.0". */
const char *rocm_graph_version(void);

#ifdef __cplusplus
}
#endif

#endif
