/* Runs packages that `rocm-graph compile` wrote, on the caller's device memory and stream.
 *
 * A function that returns `int` gives 0 on success; one that returns a pointer gives null on
 * failure. `rocm_graph_last_error` then says why. One thread at a time may use a session, and its
 * runs must not overlap: they share an arena. */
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
  /* For an output whose shape depends on data, the largest. */
  const int64_t *shape;
  int64_t rank;
  int64_t bytes;
} rocm_graph_tensor;

/* Loads a package on GPU number `device`, in its primary context, and runs its preparation. No
 * GPU is an error, and so is a package with no code for this one. */
rocm_graph_session *rocm_graph_load(const char *path, int device);
void rocm_graph_free(rocm_graph_session *session);

int rocm_graph_input_count(const rocm_graph_session *session);
int rocm_graph_output_count(const rocm_graph_session *session);
int rocm_graph_input(const rocm_graph_session *session, int index, rocm_graph_tensor *tensor);
int rocm_graph_output(const rocm_graph_session *session, int index, rocm_graph_tensor *tensor);

/* Queues one run on `stream` (a hipStream_t or CUstream; null is the default stream) and returns
 * without waiting. `inputs` and `outputs` hold one device pointer per tensor: row-major, aligned
 * to 16 bytes, and no output overlapping another buffer. Reusing pointers is fastest. A model whose
 * branches or loops depend on data does wait for each such decision. */
int rocm_graph_run(rocm_graph_session *session, void *stream, const void *const *inputs,
                   void *const *outputs);

/* Waits for `stream`. Fails if a run since the last wait met an index that was out of range, or a
 * size past its bound. */
int rocm_graph_wait(rocm_graph_session *session, void *stream);

/* Writes the `rank` sizes that an output had in the last run, once that has been waited for. Its
 * elements lie row-major at that shape, at the start of its buffer. */
int rocm_graph_output_shape(const rocm_graph_session *session, int index, int64_t *shape);

/* The GPU time that the one-off work on weights took at load. */
double rocm_graph_prepare_microseconds(const rocm_graph_session *session);

/* The calling thread's last failure. It stays valid until that thread's next one. */
const char *rocm_graph_last_error(void);

#ifdef __cplusplus
}
#endif

#endif
