// The driver on the CUDA runtime, NVRTC and cuBLAS. It uses the first visible GPU, through one stream.
#include "gibbsflow/graph/cuda/driver.h"

#include <cublas_v2.h>
#include <cuda_runtime_api.h>

#include <map>
#include <mutex>

#include "gibbsflow/graph/cuda/module/compiler.h"

namespace gibbsflow::cuda {
namespace {

void check(cudaError_t status, const char* call) {
  if (status != cudaSuccess) throw std::runtime_error(std::string(call) + " failed: " + cudaGetErrorString(status));
}

void check(cublasStatus_t status, const char* call) {
  if (status != CUBLAS_STATUS_SUCCESS)
    throw std::runtime_error(std::string(call) + " failed: " + cublasGetStatusString(status));
}

#define CHECKED(function, ...) check(function(__VA_ARGS__), #function)

// Owns a handle. A failure to destroy it leaves nothing to be done, and shows in the next checked call.
template <class Handle, auto destroy>
class Owned {
 public:
  Owned() = default;
  Owned(const Owned&) = delete;
  Owned& operator=(const Owned&) = delete;
  ~Owned() {
    if (handle) destroy(handle);
  }

  Handle handle = nullptr;
};

class LoadedLibrary final : public Library {
 public:
  explicit LoadedLibrary(std::string code) : code_(std::move(code)) {
    CHECKED(cudaLibraryLoadData, &library_.handle, code_.data(), nullptr, nullptr, 0, nullptr, nullptr, 0);
  }

  // A kernel always asks for the same shared memory.
  cudaKernel_t kernel(int number, size_t shared_bytes) {
    if (const auto found = kernels_.find(number); found != kernels_.end()) return found->second;
    cudaKernel_t kernel = nullptr;
    CHECKED(cudaLibraryGetKernel, &kernel, library_.handle, ("kernel" + std::to_string(number)).c_str());
    CHECKED(cudaFuncSetAttribute, reinterpret_cast<const void*>(kernel), cudaFuncAttributeMaxDynamicSharedMemorySize,
            static_cast<int>(shared_bytes));
    return kernels_[number] = kernel;
  }

 private:
  std::string code_;
  Owned<cudaLibrary_t, cudaLibraryUnload> library_;
  std::map<int, cudaKernel_t> kernels_;
};

struct RecordedGraph final : Recording {
  Owned<cudaGraphExec_t, cudaGraphExecDestroy> graph;
};

struct StreamEvent final : Event {
  bool reached() override {
    const cudaError_t status = cudaEventQuery(event.handle);
    if (status != cudaErrorNotReady) check(status, "work on the GPU");
    return status == cudaSuccess;
  }

  Owned<cudaEvent_t, cudaEventDestroy> event;
};

class RuntimeDriver final : public Driver {
 public:
  RuntimeDriver() {
    CHECKED(cudaGetDeviceProperties, &device_, 0);
    if (device_.major < 8)
      throw std::runtime_error(std::string(device_.name) + " is too old: compute capability 8.0 is needed");
    CHECKED(cudaStreamCreateWithFlags, &stream_.handle, cudaStreamNonBlocking);
  }

  Properties properties() override {
    return {device_.name, device_.multiProcessorCount, device_.sharedMemPerBlockOptin, device_.clusterLaunch != 0};
  }

  size_t free_bytes() override {
    size_t free = 0, total = 0;
    CHECKED(cudaMemGetInfo, &free, &total);
    return free;
  }

  void* allocate(size_t bytes, Memory memory) override {
    void* pointer = nullptr;
    const cudaError_t status =
        memory == Memory::device ? cudaMalloc(&pointer, bytes) : cudaHostAlloc(&pointer, bytes, cudaHostAllocMapped);
    if (status != cudaErrorMemoryAllocation) check(status, "allocating memory for the GPU");
    if (status == cudaSuccess) return pointer;
    cudaGetLastError();
    return nullptr;
  }

  void release(void* pointer, Memory memory) noexcept override {
    cudaStreamSynchronize(stream_.handle);
    memory == Memory::device ? cudaFree(pointer) : cudaFreeHost(pointer);
  }

  std::shared_ptr<Library> compile(const std::string& source) override {
    return std::make_shared<LoadedLibrary>(compile_source(source, 10 * device_.major + device_.minor));
  }

  // One stream is captured, and told before each step which nodes that step follows.
  std::unique_ptr<Recording> record(const std::vector<Step>& steps) override {
    const std::lock_guard lock(mutex_);
    for (const Step& step : steps) std::visit([&](const auto& command) { prepare(command); }, step.command);
    Owned<cudaGraph_t, cudaGraphDestroy> graph;
    CHECKED(cudaStreamBeginCapture, stream_.handle, cudaStreamCaptureModeRelaxed);
    try {
      std::vector<std::vector<cudaGraphNode_t>> ends;
      for (const Step& step : steps) {
        std::vector<cudaGraphNode_t> before;
        for (const size_t earlier : step.after) before.insert(before.end(), ends[earlier].begin(), ends[earlier].end());
        CHECKED(cudaStreamUpdateCaptureDependencies, stream_.handle, before.data(), nullptr, before.size(),
                cudaStreamSetCaptureDependencies);
        std::visit([&](const auto& command) { submit(command); }, step.command);
        cudaStreamCaptureStatus status{};
        const cudaGraphNode_t* last = nullptr;
        const cudaGraphEdgeData* edges = nullptr;
        size_t count = 0;
        CHECKED(cudaStreamGetCaptureInfo, stream_.handle, &status, nullptr, nullptr, &last, &edges, &count);
        ends.emplace_back(last, last + count);
      }
      // Capture may end only when the stream follows every branch.
      for (const Step& step : steps) {
        for (const size_t earlier : step.after) ends[earlier].clear();
      }
      std::vector<cudaGraphNode_t> leaves;
      for (const auto& nodes : ends) leaves.insert(leaves.end(), nodes.begin(), nodes.end());
      CHECKED(cudaStreamUpdateCaptureDependencies, stream_.handle, leaves.data(), nullptr, leaves.size(),
              cudaStreamSetCaptureDependencies);
    } catch (...) {
      cudaStreamEndCapture(stream_.handle, &graph.handle);
      throw;
    }
    CHECKED(cudaStreamEndCapture, stream_.handle, &graph.handle);
    auto recording = std::make_unique<RecordedGraph>();
    CHECKED(cudaGraphInstantiate, &recording->graph.handle, graph.handle, 0);
    return recording;
  }

  void enqueue(const Command& command) override {
    const std::lock_guard lock(mutex_);
    std::visit([&](const auto& each) { submit(each); }, command);
  }

  void enqueue(Recording& recording) override {
    const std::lock_guard lock(mutex_);
    CHECKED(cudaGraphLaunch, static_cast<RecordedGraph&>(recording).graph.handle, stream_.handle);
  }

  std::unique_ptr<Event> mark() override {
    auto mark = std::make_unique<StreamEvent>();
    CHECKED(cudaEventCreateWithFlags, &mark->event.handle, cudaEventDisableTiming);
    CHECKED(cudaEventRecord, mark->event.handle, stream_.handle);
    return mark;
  }

  // Unlike a host function, a stream callback is called after a failure too, so nobody waits for ever.
  void notify(std::function<void()> callback) override {
    using Callback = std::function<void()>;
    auto held = std::make_unique<Callback>(std::move(callback));
    const auto call = [](cudaStream_t, cudaError_t, void* data) {
      (*std::unique_ptr<Callback>(static_cast<Callback*>(data)))();
    };
    CHECKED(cudaStreamAddCallback, stream_.handle, call, held.get(), 0);
    [[maybe_unused]] const Callback* handed_over = held.release();
  }

  void wait() override { check(cudaStreamSynchronize(stream_.handle), "work on the GPU"); }

 private:
  cudaKernel_t prepare(const Launch& launch) {
    return static_cast<LoadedLibrary*>(launch.library)->kernel(launch.kernel, launch.shared_bytes);
  }
  void prepare(const Copy&) {}

  // cuBLAS is slow to start, so it waits for the first product. Its default mode keeps TF32 off.
  void prepare(const Gemm&) {
    if (blas_ready_) return;
    if (!workspace_.handle) CHECKED(cudaMalloc, &workspace_.handle, gemm_workspace_bytes);
    if (!blas_.handle) CHECKED(cublasCreate, &blas_.handle);
    CHECKED(cublasSetStream, blas_.handle, stream_.handle);
    CHECKED(cublasSetWorkspace, blas_.handle, workspace_.handle, gemm_workspace_bytes);
    blas_ready_ = true;
  }

  void submit(const Launch& launch) {
    std::vector<std::byte> argument = launch.argument();
    void* arguments = argument.data();
    CHECKED(cudaLaunchKernel, reinterpret_cast<const void*>(prepare(launch)), dim3(launch.blocks), dim3(launch.threads),
            &arguments, launch.shared_bytes, stream_.handle);
  }

  void submit(const Copy& copy) {
    CHECKED(cudaMemcpyAsync, copy.to, copy.from, copy.bytes, cudaMemcpyDefault, stream_.handle);
  }

  // cuBLAS is column-major, so it is asked for the transpose: c^T = b^T a^T.
  void submit(const Gemm& gemm) {
    prepare(gemm);
    static constexpr float narrow_factors[]{1, 0};
    static constexpr double wide_factors[]{1, 0};
    const bool wide = gemm.operands == Gemm::float64;
    const auto factor = [&](int i) { return wide ? static_cast<const void*>(wide_factors + i) : narrow_factors + i; };
    const cudaDataType result = wide ? CUDA_R_64F : CUDA_R_32F,
                       operand = gemm.operands == Gemm::bfloat16 ? CUDA_R_16BF : result;
    CHECKED(cublasGemmEx_64, blas_.handle, gemm.transpose_b ? CUBLAS_OP_T : CUBLAS_OP_N,
            gemm.transpose_a ? CUBLAS_OP_T : CUBLAS_OP_N, gemm.columns, gemm.rows, gemm.depth, factor(0), gemm.b,
            operand, gemm.transpose_b ? gemm.depth : gemm.columns, gemm.a, operand,
            gemm.transpose_a ? gemm.rows : gemm.depth, factor(1), gemm.c, result, gemm.columns,
            wide ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
  }

  cudaDeviceProp device_{};
  std::mutex mutex_;
  Owned<cudaStream_t, cudaStreamDestroy> stream_;
  Owned<void*, cudaFree> workspace_;
  Owned<cublasHandle_t, cublasDestroy> blas_;
  bool blas_ready_ = false;
};

}  // namespace
}  // namespace gibbsflow::cuda

gibbsflow::cuda::Driver* gibbsflow_open_cuda_driver(int version, std::string* reason) {
  using namespace gibbsflow::cuda;
  if (version != driver_version) {
    *reason = "the module belongs to another version of gibbsflow";
    return nullptr;
  }
  int count = 0;
  if (const cudaError_t status = cudaGetDeviceCount(&count); status != cudaSuccess || count == 0) {
    *reason =
        std::string("there is no NVIDIA GPU with a driver for this CUDA toolkit (") + cudaGetErrorString(status) + ")";
    return nullptr;
  }
  try {
    return new RuntimeDriver();
  } catch (const std::exception& error) {
    *reason = error.what();
    return nullptr;
  }
}
