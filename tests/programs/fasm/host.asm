; Calls the real libraries in ways that need no GPU.
include 'bare.inc'

  bare cudnnGetVersion
  mov rbx, rax
  bare printf, version_text, rbx
  bare cudnnGetErrorString, CUDNN_STATUS_BAD_PARAM
  mov rbx, rax
  bare printf, error_text, rbx

  checked cudnnCreateTensorDescriptor, tensor
  checked cudnnSetTensor4dDescriptor, [tensor], CUDNN_TENSOR_NHWC, CUDNN_DATA_DOUBLE, 2, 3, 5, 7
  checked cudnnGetTensor4dDescriptor, [tensor], type, n, c, h, w, sn, sc, sh, sw
  checked cudnnGetTensorSizeInBytes, [tensor], bytes
  checked cudnnDestroyTensorDescriptor, [tensor]
  bare printf, tensor_text, [type], [n], [c], [h], [w], [sn], [sc], [sh], [sw], [bytes]

  checked cudnnCreateActivationDescriptor, activation
  movq xmm0, [wanted]
  movq xmm3, [wanted]
  checked cudnnSetActivationDescriptor, [activation], CUDNN_ACTIVATION_CLIPPED_RELU, CUDNN_PROPAGATE_NAN
  checked cudnnGetActivationDescriptor, [activation], n, c, ceiling
  checked cudnnDestroyActivationDescriptor, [activation]
  movq xmm0, [ceiling]
  bare printf, ceiling_text, [ceiling]

  checked nvrtcVersion, n, c
  bare printf, nvrtc_text, [n], [c]
  bare exit, 0

version_text db 'version %d', 10, 0
error_text   db 'error %s', 10, 0
tensor_text  db 'tensor %d %d %d %d %d %d %d %d %d %d', 10, 0
ceiling_text db 'ceiling %.1f', 10, 0
nvrtc_text   db 'nvrtc %d.%d', 10, 0

tensor       cudnnTensorDescriptor_t 0
activation   cudnnActivationDescriptor_t 0
wanted       dq 6.5
irp name, type, n, c, h, w, sn, sc, sh, sw, bytes, ceiling { name dq 0 }

apiimports
