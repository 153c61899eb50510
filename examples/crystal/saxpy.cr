# Compiles a kernel with NVRTC, launches it through the driver, and checks it against the CPU.
require "../../output/crystal/src/cuda"
require "../../output/crystal/src/nvrtc"

SOURCE = <<-CUDA
  extern "C" __global__ void saxpy(int n, float a, const float *x, float *y) {
    int at = blockIdx.x * blockDim.x + threadIdx.x;
    if (at < n) y[at] += a * x[at];
  }
  CUDA

COUNT   = 10_000
THREADS =    256

def compile(device)
  major = CUDA.device_get_attribute(:compute_capability_major, device)
  minor = CUDA.device_get_attribute(:compute_capability_minor, device)
  NVRTC.create_program(SOURCE, "saxpy.cu", nil, nil) do |program|
    NVRTC.compile_program(program, ["--gpu-architecture=sm_#{major}#{minor}"])
    NVRTC.get_cubin(program)
  rescue error : NVRTC::Error
    abort "#{error.message}\n#{NVRTC.get_program_log(program)}"
  end
end

a = 2.5_f32
xs = Array.new(COUNT) { |at| at.to_f32 }
ys = Array.new(COUNT) { |at| (at % 13 - 6).to_f32 }

CUDA.init(0)
device = CUDA.device_get(0)
result = CUDA.ctx_create(nil, 0, device) do
  CUDA.module_load_data(compile(device)) do |code|
    kernel = CUDA.module_get_function(code, "saxpy")
    CUDA::DeviceBuffer.open(xs) do |x|
      CUDA::DeviceBuffer.open(ys) do |y|
        blocks = (COUNT + THREADS - 1) // THREADS
        CUDA.launch_kernel(kernel, blocks, 1, 1, THREADS, 1, 1, 0, nil, Dnnbind.arguments(COUNT, a, x, y), nil)
        y.to_a
      end
    end
  end
end

abort "The result differs from the CPU's." unless result == xs.zip(ys).map { |x, y| a * x + y }
puts "#{CUDA.device_get_name(256, device)}: #{result.size} results match the CPU"
