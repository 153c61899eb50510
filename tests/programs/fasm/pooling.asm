; Max pooling of 2x2x10x10 with a 3x3 window on the GPU, compared with the CPU.
include 'bare.inc'

  ; All different and in no order, so that a wrong window gives a wrong maximum.
  xor ebx, ebx
  mov ecx, 401
fill:
  imul eax, ebx, 173
  xor edx, edx
  div ecx
  sub edx, 200
  cvtsi2ss xmm0, edx
  movss [input + rbx * 4], xmm0
  inc ebx
  cmp ebx, 400
  jb fill

  checked cudnnCreate, handle
  checked cudnnCreatePoolingDescriptor, pooling
  checked cudnnSetPooling2dDescriptor, [pooling], CUDNN_POOLING_MAX, CUDNN_NOT_PROPAGATE_NAN, 3, 3, 0, 0, 1, 1
  checked cudnnCreateTensorDescriptor, x_desc
  checked cudnnSetTensor4dDescriptor, [x_desc], CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, 2, 2, 10, 10
  checked cudnnCreateTensorDescriptor, y_desc
  checked cudnnSetTensor4dDescriptor, [y_desc], CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, 2, 2, 8, 8
  checked cudaMalloc, x, 400 * 4
  checked cudaMalloc, y, 256 * 4
  checked cudaMemcpy, [x], input, 400 * 4, cudaMemcpyHostToDevice
  checked cudnnPoolingForward, [handle], [pooling], one, [x_desc], [x], zero, [y_desc], [y]
  checked cudaMemcpy, output, [y], 256 * 4, cudaMemcpyDeviceToHost

  xor r12d, r12d
  repeat 256
    cell = % - 1
    corner = cell / 64 * 100 + (cell / 8) mod 8 * 10 + cell mod 8
    movss xmm0, [input + corner * 4]
    repeat 8
      maxss xmm0, [input + (corner + % / 3 * 10 + % mod 3) * 4]
    end repeat
    cmpeqss xmm0, [output + cell * 4]
    movd eax, xmm0
    sub r12d, eax
  end repeat

  bare cudnnGetVersion
  mov rbx, rax
  bare printf, result_text, rbx, r12
  cmp r12d, 256
  setne bl
  movzx ebx, bl
  bare exit, rbx

result_text db 'cuDNN %d: %d of 256 results match', 10, 0
one     dd 1.0
zero    dd 0.0
handle  cudnnHandle_t 0
pooling cudnnPoolingDescriptor_t 0
x_desc  cudnnTensorDescriptor_t 0
y_desc  cudnnTensorDescriptor_t 0
x       dq 0
y       dq 0
input   dd 400 dup 0
output  dd 256 dup -1

apiimports
