// Measures a package through the C API alone, and prints one line of JSON.
//   time PACKAGE      microseconds a call, back to back and with a wait after each
//   load PACKAGE      seconds to load, in a new process and with the GPU started
//   stress PACKAGE [RUNS LOADS SECONDS]
//                     runs from 8 threads, then loads; each part stops after SECONDS

#include "rocm_graph.h"
#include "rx/Support/HostTensor.h"
#include "rx/Support/SharedLibrary.h"

#include <malloc.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <iostream>
#include <random>
#include <thread>

namespace {
using Session = std::shared_ptr<rocm_graph_session>;
using Outputs = std::vector<std::string>;

[[noreturn]] void quit(std::string_view message) {
  std::cerr << "rocm-graph-c-client: " << message << '\n';
  std::_Exit(2);
}

void check(bool hasFailed) {
  if (hasFailed)
    quit(rocm_graph_last_error());
}

double now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

Session load(const char *path) {
  Session session(rocm_graph_load(path, 0), rocm_graph_free);
  check(!session);
  return session;
}

/// Floats are normal. Integers are 1, which suits both indices and masks.
std::string randomInput(const rocm_graph_tensor &tensor, int seed) {
  rx::ElementType element = rx::ElementType::named(tensor.type).value();
  std::mt19937 generator(seed);
  std::normal_distribution<double> normal;
  std::string bytes(tensor.bytes, 0);
  for (int64_t offset = 0; offset < tensor.bytes; offset += element.bytes)
    element.store(element.isFloat() ? normal(generator) : 1, &bytes[offset]);
  return bytes;
}

/// A stream's outputs, and two sets of inputs, so that a stale result is a wrong one.
class Caller {
public:
  Caller(Session loaded, void *stream, int seed) : session(std::move(loaded)), stream(stream) {
    rocm_graph_tensor tensor;
    for (int set = 0; set < 2; ++set)
      for (int index = 0; index < rocm_graph_input_count(session.get()); ++index) {
        check(rocm_graph_input(session.get(), index, &tensor));
        check(rocm_graph_upload(session.get(), stream, inputs[set].emplace_back(allocate(tensor)),
                                randomInput(tensor, (2 * seed + set) * 1000 + index).data(),
                                tensor.bytes));
      }
    for (int index = 0; index < rocm_graph_output_count(session.get()); ++index) {
      check(rocm_graph_output(session.get(), index, &tensor));
      outputs.push_back(allocate(tensor));
      results.emplace_back(tensor.bytes, 0);
    }
  }

  void run(int set = 0) {
    check(rocm_graph_run(session.get(), stream, inputs[set].data(), outputs.data()));
  }

  void wait() { check(rocm_graph_wait(session.get(), stream)); }

  const Outputs &compute(int set) {
    run(set);
    wait();
    for (size_t i = 0; i < outputs.size(); ++i)
      check(rocm_graph_download(session.get(), stream, results[i].data(), outputs[i],
                                std::ssize(results[i])));
    return results;
  }

private:
  void *allocate(const rocm_graph_tensor &tensor) {
    void *memory = rocm_graph_allocate(session.get(), tensor.bytes);
    check(!memory);
    return memory;
  }

  Session session;
  void *stream;
  std::array<std::vector<void *>, 2> inputs;
  std::vector<void *> outputs;
  Outputs results;
};

/// The median of several batches, each of which ends with a wait.
double microsecondsPerRun(Caller &caller, int runsPerBatch, int batches) {
  std::vector<double> samples;
  for (int batch = 0; batch < batches; ++batch) {
    double start = now();
    for (int run = 0; run < runsPerBatch; ++run)
      caller.run();
    caller.wait();
    samples.push_back(1e6 * (now() - start) / runsPerBatch);
  }
  std::ranges::sort(samples);
  return samples[samples.size() / 2];
}

void timeCalls(const char *path) {
  Caller caller(load(path), nullptr, 0);
  microsecondsPerRun(caller, 3, 1);
  std::cout << R"({"median_us": )" << microsecondsPerRun(caller, 30, 3) << R"(, "waited_us": )"
            << microsecondsPerRun(caller, 1, 31) << "}\n";
}

void timeLoads(const char *path) {
  double start = now();
  Session first = load(path);
  double middle = now();
  Session second = load(path);
  std::cout << R"({"first_load_s": )" << middle - start << R"(, "load_s": )" << now() - middle
            << "}\n";
}

/// The little that the C API leaves to the vendor's library.
class Vendor {
public:
  explicit Vendor(const Session &session) {
    bool isAmd = std::string_view(rocm_graph_target(session.get())).starts_with("gfx");
    std::vector<std::string> names = {"libcuda.so.1"};
    if (isAmd)
      names = {"libamdhip64.so", "libamdhip64.so.7", "libamdhip64.so.6"};
    auto library = rx::SharedLibrary::open(names, rx::SharedLibrary::Lifetime::Process);
    if (!library || !library->bind(create, isAmd ? "hipStreamCreateWithFlags" : "cuStreamCreate") ||
        !library->bind(getMemory, isAmd ? "hipMemGetInfo" : "cuMemGetInfo_v2"))
      quit("cannot use " + names.front());
  }

  void *createStream() const {
    constexpr unsigned kNonBlocking = 1;
    void *stream = nullptr;
    if (create(&stream, kNonBlocking) != 0)
      quit("cannot create a stream");
    return stream;
  }

  int64_t usedBytes() const {
    size_t free = 0, total = 0;
    if (getMemory(&free, &total) != 0)
      quit("cannot read the GPU's free memory");
    return static_cast<int64_t>(total - free);
  }

private:
  int (*create)(void **, unsigned) = nullptr;
  int (*getMemory)(size_t *, size_t *) = nullptr;
};

int64_t heapBytes() { return static_cast<int64_t>(mallinfo2().uordblks + mallinfo2().hblkhd); }

/// Calls `work(count)` for a tenth of `count`, so that pools fill, and then for all of it. Prints
/// how many of those were done, and how memory grew meanwhile.
void printGrowth(const Vendor &vendor, std::string_view name, int count,
                 const std::function<int(int)> &work) {
  work(count / 10);
  int64_t gpuBytes = vendor.usedBytes(), hostBytes = heapBytes();
  double start = now();
  int done = work(count);
  std::cout << '"' << name << R"(": {"done": )" << done << R"(, "seconds": )" << now() - start
            << R"(, "gpu_growth_bytes": )" << vendor.usedBytes() - gpuBytes
            << R"(, "heap_growth_bytes": )" << heapBytes() - hostBytes << "}, ";
}

bool stress(const char *path, int runs, int loads, double seconds) {
  constexpr int kThreads = 8;
  Session session = load(path);
  Vendor vendor(session);
  std::vector<Caller> callers;
  std::vector<std::array<Outputs, 2>> expected;
  for (int seed = 0; seed < kThreads; ++seed) {
    Caller &caller = callers.emplace_back(session, vendor.createStream(), seed);
    expected.push_back({caller.compute(0), caller.compute(1)});
  }
  if (expected[0][0] == expected[0][1])
    quit("the outputs do not depend on the float inputs, so a wrong one could not be seen");

  std::atomic<int> wrong = 0;
  std::cout << '{';
  printGrowth(vendor, "runs", runs, [&](int count) {
    std::atomic<int> done = 0;
    double deadline = now() + seconds;
    std::vector<std::jthread> threads;
    for (int thread = 0; thread < kThreads; ++thread)
      threads.emplace_back([&, thread] {
        for (int run = 0; run < count / kThreads && now() < deadline; ++run, ++done)
          wrong += callers[thread].compute(run % 2) != expected[thread][run % 2];
      });
    threads.clear();
    return done.load();
  });
  printGrowth(vendor, "loads", loads, [&](int count) {
    int done = 0;
    for (double deadline = now() + seconds; done < count && now() < deadline; ++done) {
      Caller caller(load(path), nullptr, 0);
      // The second run on a set of buffers builds a graph.
      for (int set : {0, 1, 0})
        wrong += caller.compute(set) != expected[0][set];
    }
    return done;
  });
  std::cout << R"("wrong": )" << wrong << "}\n";
  return wrong == 0;
}

} // namespace

int main(int argc, char **argv) {
  std::string_view mode = argc >= 3 ? argv[1] : "";
  if (mode == "stress" && argc == 3)
    return stress(argv[2], 100000, 1000, 10) ? 0 : 1;
  if (mode == "stress" && argc == 6)
    return stress(argv[2], std::atoi(argv[3]), std::atoi(argv[4]), std::atof(argv[5])) ? 0 : 1;
  if (argc != 3 || (mode != "time" && mode != "load"))
    quit("usage: time|load|stress PACKAGE");
  (mode == "time" ? timeCalls : timeLoads)(argv[2]);
}
