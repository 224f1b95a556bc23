/* Runs a package of fixed shapes on files of raw, row-major elements:
 *   run [--emulate] PACKAGE INPUT... OUTPUT... */
#include <rocm_graph.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void require(int holds, const char *problem, const char *subject) {
  if (!holds) {
    fprintf(stderr, "run: %s%s\n", problem, subject);
    exit(2);
  }
}

static void check(int failed) { require(!failed, rocm_graph_last_error(), ""); }

static void read_input(rocm_graph_session *session, void *device, int64_t bytes, const char *path) {
  char *host = malloc(bytes + 1);
  FILE *file = fopen(path, "rb");
  require(host && file, "cannot read ", path);
  require(fread(host, 1, bytes + 1, file) == (size_t)bytes, "wrong size of ", path);
  check(rocm_graph_upload(session, NULL, device, host, bytes));
  fclose(file);
  free(host);
}

static void write_output(rocm_graph_session *session, void *device, int64_t bytes,
                         const char *path) {
  char *host = malloc(bytes + 1);
  FILE *file = fopen(path, "wb");
  require(host && file, "cannot write ", path);
  check(rocm_graph_download(session, NULL, host, device, bytes));
  require(fwrite(host, 1, bytes, file) == (size_t)bytes && !fclose(file), "cannot write ", path);
  free(host);
}

int main(int argc, char **argv) {
  int emulates = argc > 1 && strcmp(argv[1], "--emulate") == 0;
  require(argc > 1 + emulates, "usage: run [--emulate] PACKAGE INPUT... OUTPUT...", "");
  const char *package = argv[1 + emulates];
  char **files = argv + 2 + emulates;

  rocm_graph_session *session =
      emulates ? rocm_graph_load_emulated(package, NULL, NULL) : rocm_graph_load(package, 0);
  check(!session);
  int inputs = rocm_graph_input_count(session), count = inputs + rocm_graph_output_count(session);
  require(files + count == argv + argc, "give one file for each input and output of ", package);

  void *buffers[count];
  rocm_graph_tensor tensors[count];
  for (int i = 0; i < count; ++i) {
    check(i < inputs ? rocm_graph_input(session, i, &tensors[i])
                     : rocm_graph_output(session, i - inputs, &tensors[i]));
    buffers[i] = rocm_graph_allocate(session, tensors[i].bytes);
    check(!buffers[i]);
    if (i < inputs)
      read_input(session, buffers[i], tensors[i].bytes, files[i]);
  }
  check(rocm_graph_run(session, NULL, (const void *const *)buffers, buffers + inputs));
  check(rocm_graph_wait(session, NULL));
  for (int i = inputs; i < count; ++i)
    write_output(session, buffers[i], tensors[i].bytes, files[i]);
  printf("Ran %s code\n", rocm_graph_target(session));
  rocm_graph_free(session);
  return 0;
}
