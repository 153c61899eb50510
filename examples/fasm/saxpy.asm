; NVRTC compiles SAXPY for the card's own compute capability, and the driver launches it.

include 'program.inc'

COUNT   = 1000
THREADS = 128

code_follows
start:
  fill x, COUNT, 173, 1009, 1.0
  fill y, COUNT, 29, 1013, 0.25

  apitry cuInit, 0
  apitry cuDeviceGet, device, 0
  apitry cuDeviceGetAttribute, major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, [device]
  apitry cuDeviceGetAttribute, minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, [device]
  apitry cuDevicePrimaryCtxRetain, context, [device]
  apitry cuCtxSetCurrent, [context]
  apicall sprintf, architecture, '--gpu-architecture=sm_%d%d', [major], [minor]
  apicall printf, <'%s', 10>, architecture

  apicreate nvrtcProgram, <program, source, 'saxpy.cu', 0, 0, 0>
  apitry nvrtcCompileProgram, [program], 1, options
  apitry nvrtcGetCUBINSize, [program], code_bytes
  apicall malloc, [code_bytes]
  mov rbx, rax
  apitry nvrtcGetCUBIN, [program], rbx
  apidestroy nvrtcProgram, program
  apitry cuModuleLoadData, module, rbx
  apicall free, rbx
  apitry cuModuleGetFunction, kernel, [module], 'saxpy'

  apitry cuMemAlloc, gpu_x, COUNT * 4
  apitry cuMemAlloc, gpu_y, COUNT * 4
  apitry cuMemcpyHtoD, [gpu_x], x, COUNT * 4
  apitry cuMemcpyHtoD, [gpu_y], y, COUNT * 4
  apitry cuLaunchKernel, [kernel], (COUNT + THREADS - 1) / THREADS, 1, 1, THREADS, 1, 1, 0, 0, arguments, 0
  apitry cuMemcpyDtoH, result, [gpu_y], COUNT * 4

  apitry cuMemFree, [gpu_x]
  apitry cuMemFree, [gpu_y]
  apidestroy CUmodule, module
  apitry cuDevicePrimaryCtxRelease, [device]

  xor ebx, ebx
.on_cpu:
  movss xmm0, [x + rbx * 4]
  mulss xmm0, [a]
  addss xmm0, [y + rbx * 4]
  movss [y + rbx * 4], xmm0
  inc ebx
  cmp ebx, COUNT
  jb .on_cpu
  expect 'saxpy', result, y, COUNT, 0.0
  apicall exit, 0

data_follows
options      dq architecture
arguments    dq a, gpu_x, gpu_y, count
a            dd 2.5
count        dd COUNT
source       db 'extern "C" __global__ void saxpy(float a, const float *x, float *y, int count) {', 10
             db '  int at = blockIdx.x * blockDim.x + threadIdx.x;', 10
             db '  if (at < count) y[at] += a * x[at];', 10
             db '}', 10, 0
align 8
context      CUcontext
program      nvrtcProgram
module       CUmodule
kernel       CUfunction
gpu_x        CUdeviceptr
gpu_y        CUdeviceptr
code_bytes   dq ?
device       CUdevice
major        dd ?
minor        dd ?
x            rd COUNT
y            rd COUNT
result       rd COUNT
architecture rb 64

apiimports
