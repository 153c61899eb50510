; A program in the stock style, with our equates, counts and import lists in place of its own.
format PE64 console
entry start

include 'win64a.inc'
include 'equates/cudnn_win64.inc'
include 'equates/nvrtc_win64.inc'
include 'pcount/cudnn.inc'
include 'pcount/nvrtc.inc'

section '.text' code readable executable
start:
  sub rsp, 8
  invoke cudnnCreateTensorDescriptor, tensor
  invoke cudnnSetTensor4dDescriptor, [tensor], CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, 2, 3, 4, 5
  invoke cudnnGetTensorSizeInBytes, [tensor], bytes
  invoke nvrtcVersion, major, minor
  invoke cudnnGetVersion
  invoke printf, text, rax, [major], [bytes]
  invoke exit, 0

section '.data' data readable writeable
text    db '%d %d %d', 10, 0
tensor  dq 0
bytes   dq 0
major   dd 0
minor   dd 0

section '.idata' import data readable writeable
  library msvcrt, 'msvcrt.dll', nvrtc, 'nvrtc64_130_0.dll', myDNN, 'cudnn64_9.dll'
  import msvcrt, printf, 'printf', exit, 'exit'
  include 'api/nvrtc.inc'
  cudnn equ myDNN
  include 'api/cudnn.inc'
