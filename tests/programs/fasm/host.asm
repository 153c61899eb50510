; Calls the real libraries in ways that need no GPU.
include '../../../examples/fasm/program.inc'

code_follows
start:
  apicall cudnnGetVersion
  apicall printf, <'version %d', 10>, eax
  apicall cudnnGetErrorString, CUDNN_STATUS_BAD_PARAM
  apicall printf, <'error %s', 10>, rax

  apicreate cudnnTensorDescriptor_t, tensor
  apitry cudnnSetTensor4dDescriptor, [tensor], CUDNN_TENSOR_NHWC, CUDNN_DATA_DOUBLE, 2, 3, 5, 7
  apitry cudnnGetTensor4dDescriptor, [tensor], type, n, c, h, w, sn, sc, sh, sw
  apitry cudnnGetTensorSizeInBytes, [tensor], bytes
  apidestroy cudnnTensorDescriptor_t, tensor
  apicall printf, <'tensor %d %d %d %d %d %d %d %d %d %d', 10>,\
          [type], [n], [c], [h], [w], [sn], [sc], [sh], [sw], [bytes]

  apicreate cudnnActivationDescriptor_t, activation
  apitry cudnnSetActivationDescriptor, [activation], CUDNN_ACTIVATION_CLIPPED_RELU, CUDNN_PROPAGATE_NAN, 6.5
  apitry cudnnGetActivationDescriptor, [activation], n, c, ceiling
  apidestroy cudnnActivationDescriptor_t, activation
  apicall printf, <'ceiling %.1f', 10>, double [ceiling]

  apitry nvrtcVersion, n, c
  apicall printf, <'nvrtc %d.%d', 10>, [n], [c]
  apicall exit, 0

data_follows
tensor     cudnnTensorDescriptor_t
activation cudnnActivationDescriptor_t
bytes      dq ?
ceiling    dq ?
irp name, type, n, c, h, w, sn, sc, sh, sw { name dd ? }

apiimports
